recorder_sources += files('cgroup.c', 'child.c', 'hotplug.c', 'target.c', 'threads.c')
