recorder_sources += files('jit_map.c', 'kallsyms.c', 'line_reader.c', 'name_map.c', 'running_kernel.c')

if not recorder_only
  analyser_sources += files(
    'debuginfod.c',
    'demangle.c',
    'name_lists.c',
    'object_files.c',
    'root.c',
    'search.c',
    'symbolizer.c',
    'unpack.c',
  )
  analyser_libraries += [
    cc.find_library('iberty', has_headers: 'libiberty/demangle.h'),
    dependency('libdeflate'),
    dependency('liblzma'),
    dependency('dl'),
    # Loaded at run time, by the commands that come to need it.
    dependency('libdebuginfod').partial_dependency(compile_args: true),
  ]
endif
