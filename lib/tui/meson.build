if not recorder_only
  analyser_libraries += dependency('ncursesw')
endif

analyser_sources += files(
  'accumulator.c',
  'annotate_view.c',
  'call_pairs.c',
  'calls_view.c',
  'canvas.c',
  'chart.c',
  'event_choices.c',
  'flame_view.c',
  'header.c',
  'histogram.c',
  'model.c',
  'native_layout.c',
  'player.c',
  'pmcstat_layout.c',
  'recent_samples.c',
  'related.c',
  'reservoir.c',
  'screen.c',
  'snapshot.c',
  'snapshot_builder.c',
  'stack_counts.c',
  'table_view.c',
  'terminal.c',
  'text_views.c',
  'top.c',
  'totals.c',
  'transcript.c',
)
