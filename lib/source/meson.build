analyser_sources += files(
  'collected_log.c',
  'collector.c',
  'input_file.c',
  'input_listener.c',
  'input_recorder.c',
  'listener.c',
  'poller.c',
  'recorder_process.c',
  'remote.c',
  'source.c',
)
