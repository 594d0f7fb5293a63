recorder_sources += files(
  'attach.c',
  'census.c',
  'counters.c',
  'feed.c',
  'lineage.c',
  'meter.c',
  'print.c',
  'stat.c',
  'switches.c',
)
