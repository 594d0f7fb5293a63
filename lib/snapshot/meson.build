analyser_sources += files(
  'backtrace.c',
  'capture.c',
  'snapshot_log.c',
  'frame_guess.c',
  'text_report.c',
)
