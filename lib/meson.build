# Each folder adds its files and libraries to the recorder's part, which is all that the static
# build holds, or to the analyser's.
recorder_sources = []
analyser_sources = []
recorder_libraries = [
  dependency('threads'),
  dependency('libelf'),
  dependency('libzstd'),
  dependency('libxxhash'),
  dependency('jansson'),
  cc.find_library('unistring'),
  cc.find_library('m'),
]
analyser_libraries = []
library_includes = include_directories('.')

# From the bottom up: a folder includes only itself and those before it.
layers = [
  'base',
  'log',
  'perf',
  'elf',
  'space',
  'unwind',
  'symbol',
  'target',
  'object',
  'sampler',
  'inkernel',
  'heap',
  'record',
  'count',
]
analyser_layers = [
  'runtime',
  'probe',
  'perfdata',
  'source',
  'profile',
  'report',
  'snapshot',
  'export',
  'annotate',
  'tui',
  'compare',
  'selftest',
]
if not recorder_only
  layers += analyser_layers
endif
foreach layer : layers
  subdir(layer)
endforeach

if recorder_only
  analyser_sources = []
  analyser_libraries = []
endif

library = declare_dependency(
  link_with: static_library(
    'pmcprof',
    recorder_sources + analyser_sources,
    dependencies: recorder_libraries + analyser_libraries,
  ),
  include_directories: library_includes,
  dependencies: recorder_libraries + analyser_libraries,
)
