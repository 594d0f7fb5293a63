recorder_sources += files(
  'coverage.c',
  'decoder.c',
  'definitions.c',
  'endpoint.c',
  'format.c',
  'output.c',
  'reader.c',
  'sink.c',
  'sink_file.c',
  'sink_link.c',
  'sink_queue.c',
  'writer.c',
)
