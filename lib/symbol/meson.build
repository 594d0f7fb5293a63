recorder_sources += files(
  'jit_history.c',
  'jit_map.c',
  'jitdump.c',
  'kallsyms.c',
  'kernel_query.c',
  'line_reader.c',
  'local_files.c',
  'name_map.c',
  'remote_rules.c',
  'root.c',
  'rule_files.c',
  'running_kernel.c',
  'symbol_trees.c',
)
recorder_libraries += dependency('zlib')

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
    'origins.c',
    'search.c',
    'symbolizer.c',
    'sysroot.c',
    'unpack.c',
  )
  # This one C++ file is compiled apart, so that the programs are still linked as C.
  llvm_configs = ['llvm-config']
  foreach version : range(18, 31)
    llvm_configs = ['llvm-config-@0@'.format(version)] + llvm_configs
  endforeach
  llvm_config = find_program(llvm_configs, version: '>=18', required: false)
  cplus_compiler = find_program('clang++', 'c++', required: false)
  llvm_folders = []
  if llvm_config.found() and cplus_compiler.found() and not meson.is_cross_build()
    llvm_folders = run_command(llvm_config, '--includedir', '--libdir', check: true).stdout().split()
  endif
  if llvm_folders.length() == 2 and fs.exists(llvm_folders[1] / 'libLLVMDemangle.a')
    analyser_sources += custom_target(
      input: 'demangle_llvm.cc',
      output: 'demangle_llvm.o',
      depend_files: 'demangle_llvm.h',
      command: [
        cplus_compiler, '-std=c++17', '-O2', '-fPIC', '-fno-exceptions', '-fno-rtti',
        '-DNDEBUG', '-Wall', '-isystem', llvm_folders[0], '-c', '@INPUT@', '-o', '@OUTPUT@',
      ],
    )
    analyser_libraries += declare_dependency(
      link_args: [llvm_folders[1] / 'libLLVMDemangle.a', '-l:libstdc++.a', '-l:libgcc_eh.a'],
    )
  else
    warning('without the development files of LLVM 18 or later, some C++20 names stay mangled')
    analyser_sources += files('demangle_llvm_absent.c')
  endif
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
