recorder_sources += files('proc_maps.c', 'space.c', 'task.c')
