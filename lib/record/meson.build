recorder_sources += files(
  'attachment.c',
  'batches.c',
  'drain.c',
  'encoder.c',
  'plan.c',
  'recorder.c',
  'rings.c',
  'summary.c',
)
recorder_sources += files('../target/control.c')
