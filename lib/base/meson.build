recorder_sources += files(
  'arena.c',
  'array.c',
  'buffer.c',
  'error.c',
  'file.c',
  'interrupts.c',
  'json.c',
  'names.c',
  'parse.c',
  'table.c',
  'text.c',
  'thread.c',
)
