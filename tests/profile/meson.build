units += ['live']

# Makers of logs with known answers, for the end-to-end tests and the benchmarks.
foreach maker : ['large_log', 'write_log']
  executable(maker, maker + '.c', dependencies: library)
endforeach
