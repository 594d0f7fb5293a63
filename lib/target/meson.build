recorder_sources += files(
  'attach.c',
  'cgroup.c',
  'child.c',
  'control.c',
  'cpuset.c',
  'hotplug.c',
  'processes.c',
  'sideband.c',
  'target.c',
  'threads.c',
)
