units += ['stack_tops', 'sampler']

# For the end-to-end tests and the benchmarks.
if host_machine.cpu_family() == 'x86_64'
  executable('skid_simulator', 'skid_simulator.c', dependencies: library)
endif
