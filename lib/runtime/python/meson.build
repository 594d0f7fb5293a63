analyser_sources += files(
  'blocked.c',
  'codes.c',
  'decode.c',
  'layouts.c',
  'merge.c',
  'python.c',
  'spaces.c',
  'trampolines.c',
)

if not has_bpf
  analyser_sources += files('program_absent.c')
  subdir_done()
endif

analyser_sources += files('program.c')
analyser_sources += custom_target(
  input: custom_target(
    input: 'frames.bpf.c',
    output: 'frames.bpf.o',
    depfile: 'frames.bpf.d',
    command: bpf_compile,
  ),
  output: 'frames_bpf_bytes.h',
  command: list_bytes,
  capture: true,
)
