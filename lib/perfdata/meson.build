analyser_sources += files(
  'container.c',
  'events.c',
  'file_header.c',
  'metadata.c',
  'perfdata.c',
  'record_stream.c',
  'time_order.c',
)
