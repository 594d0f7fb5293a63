units += ['stack_tops', 'sampler', 'walk_pool']

# For the end-to-end tests and the benchmarks.
if host_machine.cpu_family() == 'x86_64'
  executable('skid_simulator', 'skid_simulator.c', dependencies: library)
endif
