recorder_sources += files(
  'counters.c',
  'evlist.c',
  'raw_count.c',
  'root_thread.c',
  'stat.c',
  'stat_output.c',
  'switch_counts.c',
  'thread_counts.c',
  'topdown_output.c',
  'uncounted.c',
)
