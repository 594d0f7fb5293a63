recorder_sources += files(
  'kernel_space.c',
  'live_files.c',
  'object.c',
  'objects.c',
  'site.c',
)
