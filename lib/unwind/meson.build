recorder_sources += files(
  'arch.c',
  'arm64.c',
  'cfi.c',
  'entries.c',
  'expression.c',
  'fallback.c',
  'join.c',
  'program.c',
  'unwind.c',
  'x86_64.c',
)
