recorder_sources += files(
  'cgroup.c',
  'child.c',
  'control.c',
  'cpuset.c',
  'hotplug.c',
  'processes.c',
  'target.c',
  'threads.c',
)
