recorder_sources += files(
  'pause.c',
  'sample_stack.c',
  'sampler.c',
  'stack_tops.c',
  'stack_writer.c',
  'waits.c',
  'walker.c',
)
