analyser_sources += files(
  'catalog.c',
  'columns.c',
  'filter.c',
  'flat.c',
  'labels.c',
  'load.c',
  'profile.c',
  'selection.c',
  'tree.c',
  'tree_growth.c',
  'tree_invert.c',
)
