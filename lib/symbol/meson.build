recorder_sources += files(
  'jit_history.c',
  'jit_map.c',
  'jitdump.c',
  'kallsyms.c',
  'line_reader.c',
  'local_files.c',
  'name_map.c',
  'root.c',
  'running_kernel.c',
)

if not recorder_only
  analyser_sources += files(
    'debug_entry.c',
    'debug_file.c',
    'debug_index.c',
    'debug_info.c',
    'debug_lines.c',
    'debug_paths.c',
    'debug_ranges.c',
    'debug_scopes.c',
    'debug_split.c',
    'debuginfod.c',
    'demangle.c',
    'name_lists.c',
    'object_files.c',
    'search.c',
    'symbolizer.c',
    'sysroot.c',
    'unpack.c',
  )
  # Debian's release comes without a pkg-config file.
  libdwarf = dependency('libdwarf', required: false, method: 'pkg-config')
  if not libdwarf.found()
    libdwarf = cc.find_library('dwarf', has_headers: 'libdwarf/libdwarf.h')
  endif
  analyser_libraries += [
    libdwarf,
    cc.find_library('iberty', has_headers: 'libiberty/demangle.h'),
    dependency('libdeflate'),
    dependency('liblzma'),
    dependency('dl'),
    # Loaded at run time, by the commands that come to need it.
    dependency('libdebuginfod').partial_dependency(compile_args: true),
  ]
endif
