analyser_sources += files(
  'exports.c',
  'functions.c',
  'memory.c',
  'runtime.c',
  'runtimes.c',
  'table.c',
)
subdir('hotspot')
subdir('python')
subdir('v8')
