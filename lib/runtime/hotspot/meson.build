analyser_sources += files(
  'blobs.c',
  'epochs.c',
  'exits.c',
  'hotspot.c',
  'layout.c',
  'methods.c',
  'scopes.c',
  'sites.c',
  'stubs.c',
  'walk.c',
)
