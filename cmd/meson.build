cli_sources = files('cli/finish.c', 'cli/flags.c', 'cli/start.c')
pmcprof_sources = files(
  'pmcprof/event_flags.c',
  'pmcprof/list.c',
  'pmcprof/main.c',
  'pmcprof/record.c',
  'pmcprof/record_flags.c',
  'pmcprof/rotation_flags.c',
  'pmcprof/rule_flags.c',
  'pmcprof/stat.c',
  'pmcprof/target_flags.c',
)
pmcstat_sources = files(
  'pmcstat/check.c',
  'pmcstat/count_columns.c',
  'pmcstat/events.c',
  'pmcstat/main.c',
  'pmcstat/measurement.c',
  'pmcstat/processes.c',
  'pmcstat/request.c',
)

if not recorder_only
  pmcprof_sources += files(
    'cli/pager.c',
    'pmcprof/annotate.c',
    'pmcprof/backtrace.c',
    'pmcprof/calls.c',
    'pmcprof/collect.c',
    'pmcprof/compare.c',
    'pmcprof/diff.c',
    'pmcprof/export.c',
    'pmcprof/info.c',
    'pmcprof/profile_flags.c',
    'pmcprof/report.c',
    'pmcprof/selftest.c',
    'pmcprof/ssh_flags.c',
    'pmcprof/symbol_flags.c',
    'pmcprof/sysroot.c',
    'pmcprof/top.c',
    'pmcprof/view.c',
  )
  pmcstat_sources += files('pmcstat/analyse.c', 'pmcstat/kernel_files.c')
endif
