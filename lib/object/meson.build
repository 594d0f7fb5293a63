recorder_sources += files(
  'file_pool.c',
  'file_watcher.c',
  'jit_home.c',
  'jit_names.c',
  'jit_process.c',
  'kernel_space.c',
  'live_files.c',
  'mappings.c',
  'moved_text.c',
  'object.c',
  'objects.c',
  'site.c',
)
