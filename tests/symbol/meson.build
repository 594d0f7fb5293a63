executable('resolve', 'resolve.c', dependencies: library)
