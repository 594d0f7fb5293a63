recorder_sources += files('channel.c', 'launch.c', 'tracker.c')

# The library that is preloaded into the program. The top of the tree builds it.
heap_library_sources = files(
  'preload/blocks.c',
  'preload/countdown.c',
  'preload/malloc.c',
  'preload/operators.c',
  'preload/own_stack.c',
  'preload/sender.c',
)
