cli_sources = files('cli/finish.c', 'cli/flags.c')

found = run_command('sh', '-c', 'ls pmcprof/*.c', check: true).stdout().split()
if recorder_only
  found = run_command('sh', '-c', 'ls pmcprof/main.c pmcprof/target_flags.c pmcprof/record*.c pmcprof/stat.c pmcprof/list.c', check: false).stdout().split()
endif

pmcprof_sources = files(found)
pmcstat_sources = files(run_command('sh', '-c', 'ls pmcstat/*.c', check: false).stdout().split())
