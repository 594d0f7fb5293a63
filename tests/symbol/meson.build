units += ['demangle', 'jit', 'lists', 'root', 'symbolizer']

# For the end-to-end tests.
executable('resolve', 'resolve.c', dependencies: library)
executable('nameless_log', 'nameless_log.c', dependencies: library)
