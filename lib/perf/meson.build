recorder_sources += files(
  'encode.c',
  'event.c',
  'generic.c',
  'glossary.c',
  'list.c',
  'open.c',
  'period.c',
  'permission.c',
  'pmu.c',
  'ratio.c',
  'record.c',
  'refusal.c',
  'ring.c',
  'syscall.c',
  'sysfs.c',
  'tables.c',
  'tracepoint.c',
)

# Relocating libpfm4's tables is slow, so a dynamic build loads it only when a name needs them.
pfm = cc.find_library('pfm')
recorder_libraries += recorder_only ? pfm : dependency('dl')
