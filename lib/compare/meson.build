analyser_sources += files(
  'compare.c',
  'confine.c',
  'evidence.c',
  'function_changes.c',
  'kept_logs.c',
  'output.c',
  'progress.c',
  'run.c',
  'runner.c',
  'stopwatch.c',
  'verdict.c',
)
