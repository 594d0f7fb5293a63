analyser_sources += files(
  'machine_report.c',
  'selftest.c',
  'stack_check.c',
  'subcommand.c',
  'workloads.c',
)

# The workload's functions keep their names, in .dynsym, when the program is stripped.
analyser_libraries += declare_dependency(link_args: '-Wl,--export-dynamic-symbol=workload_*')
