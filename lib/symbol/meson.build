recorder_sources += files('jit_map.c', 'kallsyms.c', 'line_reader.c', 'name_map.c', 'running_kernel.c')
