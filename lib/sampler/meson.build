recorder_sources += files(
  'attributes.c',
  'call_chain.c',
  'data_space.c',
  'deferred.c',
  'early_walk.c',
  'group_read.c',
  'join.c',
  'missing_rules.c',
  'ptrace_stop.c',
  'sample_stack.c',
  'sampler.c',
  'shared_sites.c',
  'skid.c',
  'stack_tops.c',
  'stack_writer.c',
  'threads.c',
  'waits.c',
  'walk_pool.c',
  'walked_sample.c',
  'walker.c',
  'watchpoint.c',
)
if recorder_only
  recorder_sources += files('runtimes_absent.c')
endif
