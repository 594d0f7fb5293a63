recorder_sources += files(
  'attach.c',
  'counters.c',
  'evlist.c',
  'raw_count.c',
  'root_thread.c',
  'sideband.c',
  'stat.c',
  'stat_output.c',
  'switch_counts.c',
  'thread_counts.c',
  'topdown_output.c',
  'uncounted.c',
)
