units += ['folder', 'source']

# Makes folders of logs for the end-to-end tests and the benchmarks.
executable('write_folder', 'write_folder.c', dependencies: library, include_directories: '..')
