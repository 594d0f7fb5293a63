if not recorder_only
  analyser_libraries += dependency('ncursesw')
endif

analyser_sources += files(
  'accumulator.c',
  'annotate_view.c',
  'calls_view.c',
  'canvas.c',
  'flame_view.c',
  'header.c',
  'histogram.c',
  'model.c',
  'native_layout.c',
  'player.c',
  'pmcstat_layout.c',
  'related.c',
  'screen.c',
  'snapshot.c',
  'stack_counts.c',
  'table_view.c',
  'terminal.c',
  'text_views.c',
  'top.c',
  'totals.c',
  'transcript.c',
)
