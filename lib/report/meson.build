analyser_sources += files(
  'callgraph.c',
  'cells.c',
  'diff.c',
  'diff_table.c',
  'flat_table.c',
  'folded.c',
  'info.c',
  'neighbors_table.c',
  'overview.c',
  'report.c',
  'time_table.c',
  'waits_table.c',
)
