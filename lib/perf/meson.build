recorder_sources += files(
  'aliases.c',
  'builtin_table.c',
  'cpu_id.c',
  'data_source.c',
  'encode.c',
  'event.c',
  'event_list.c',
  'event_table.c',
  'generic.c',
  'group.c',
  'known_events.c',
  'libpfm.c',
  'list.c',
  'mapfile.c',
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
  'tracepoint.c',
  'vendor_json.c',
  'vendor_tables.c',
)

# Relocating libpfm4's tables is slow, so a dynamic build loads it only when a name needs them.
pfm = cc.find_library('pfm')
recorder_libraries += recorder_only ? pfm : dependency('dl')
