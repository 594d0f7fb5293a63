analyser_sources += files(
  'callgraph.c',
  'cells.c',
  'diff.c',
  'diff_table.c',
  'flat_table.c',
  'folded.c',
  'info.c',
  'json_list.c',
  'overview.c',
  'report.c',
)
