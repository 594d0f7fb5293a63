recorder_sources += files(
  'cgroup.c',
  'child.c',
  'hotplug.c',
  'processes.c',
  'target.c',
  'threads.c',
)
