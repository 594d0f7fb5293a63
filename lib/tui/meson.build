if not recorder_only
  analyser_libraries += dependency('ncursesw')
endif

analyser_sources += files(
  'calls_view.c',
  'chart.c',
  'flame_view.c',
  'header.c',
  'links.c',
  'listing_view.c',
  'model.c',
  'native_layout.c',
  'pen.c',
  'picture.c',
  'player.c',
  'pmcstat_layout.c',
  'rows_view.c',
  'screen.c',
  'sums.c',
  'tally.c',
  'terminal.c',
  'text_views.c',
  'top.c',
  'totals.c',
  'transcript.c',
)
