analyser_libraries += dependency('zlib')
analyser_sources += files(
  'callgrind.c',
  'export.c',
  'file_names.c',
  'firefox.c',
  'firefox_tables.c',
  'flamegraph.c',
  'flamegraph_series.c',
  'gmon.c',
  'jsonl.c',
  'pmcstat_graph.c',
  'pmcstat_samples.c',
  'pmcstat_statistics.c',
  'pprof.c',
  'quote.c',
  'series.c',
  'sites.c',
)

# The page's bytes, as the numbers of a C initialiser.
analyser_sources += custom_target(
  input: 'flamegraph.html',
  output: 'flamegraph_page.h',
  command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed "s/[0-9][0-9]*/&,/g"', '@INPUT@'],
  capture: true,
)

install_subdir('../../scripts/clickhouse', install_dir: get_option('datadir') / 'pmcprof')
