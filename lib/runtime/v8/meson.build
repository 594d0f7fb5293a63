analyser_sources += files(
  'bytecode.c',
  'callers.c',
  'code.c',
  'frames.c',
  'heap.c',
  'layout.c',
  'positions.c',
  'scripts.c',
  'shared_info.c',
  'strings.c',
  'v8.c',
)
