if not recorder_only
  analyser_sources += files(
    'annotate.c',
    'annotation.c',
    'choice.c',
    'disassembler.c',
    'hits.c',
    'sources.c',
  )
  # Loaded at run time, when code is first disassembled.
  analyser_libraries += dependency('capstone').partial_dependency(compile_args: true, includes: true)
endif
