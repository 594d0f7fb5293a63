recorder_sources += files(
  'attach.c',
  'census.c',
  'counters.c',
  'family.c',
  'feed.c',
  'lineage.c',
  'meter.c',
  'print.c',
  'reading.c',
  'stat.c',
  'switches.c',
)
