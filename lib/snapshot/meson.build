analyser_sources += files(
  'backtrace.c',
  'capture.c',
  'census.c',
  'frame_guess.c',
  'listing.c',
)
