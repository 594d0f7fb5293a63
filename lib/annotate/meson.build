if not recorder_only
  analyser_sources += files(
    'annotate.c',
    'annotation.c',
    'branch_notes.c',
  'disassembler.c',
    'function_choice.c',
    'hits.c',
    'own_lines.c',
    'source_files.c',
  )
  # Loaded at run time, when code is first disassembled.
  analyser_libraries += dependency('capstone').partial_dependency(compile_args: true, includes: true)
endif
