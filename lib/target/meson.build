recorder_sources += files('cgroup.c', 'child.c', 'target.c', 'threads.c')
