analyser_libraries += dependency('libdeflate')
analyser_sources += files(
  'bolt.c',
  'callgrind.c',
  'export.c',
  'file_names.c',
  'firefox.c',
  'firefox_tables.c',
  'flamegraph.c',
  'gmon.c',
  'gzip.c',
  'jsonl.c',
  'llvm.c',
  'notes.c',
  'optimised_object.c',
  'page.c',
  'page_export.c',
  'page_samples.c',
  'pmcstat_graph.c',
  'pmcstat_samples.c',
  'pmcstat_statistics.c',
  'pprof.c',
  'series.c',
)

# Each module follows those that it imports.
analyser_sources += custom_target(
  input: files(
    'page/page.html',
    'page/page.css',
    'page/profile.js',
    'page/state.js',
    'page/heap.js',
    'page/stacks.js',
    'page/trees.js',
    'page/analysis.js',
    'page/activity.js',
    'page/dom.js',
    'page/format.js',
    'page/colours.js',
    'page/details.js',
    'page/flame.js',
    'page/table.js',
    'page/timeline.js',
    'page/panel.js',
    'page/controls.js',
    'page/main.js',
  ),
  output: 'page_bytes.h',
  command: [find_program('page/bundle'), '@INPUT@'],
  capture: true,
)

install_subdir('../../scripts/clickhouse', install_dir: get_option('datadir') / 'pmcprof')
