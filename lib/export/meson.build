analyser_sources += files(
  'flamegraph.c',
  'quote.c',
)

# The page's bytes, as the numbers of a C initialiser.
analyser_sources += custom_target(
  input: 'flamegraph.html',
  output: 'flamegraph_page.h',
  command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed "s/[0-9][0-9]*/&,/g"', '@INPUT@'],
  capture: true,
)
