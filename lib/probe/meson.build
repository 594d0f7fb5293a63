if not has_bpf
  analyser_sources += files('calls_absent.c')
  subdir_done()
endif

analyser_sources += custom_target(
  input: custom_target(
    input: 'calls.bpf.c',
    output: 'calls.bpf.o',
    depfile: 'calls.bpf.d',
    command: bpf_compile,
  ),
  output: 'calls_bpf_bytes.h',
  command: list_bytes,
  capture: true,
)
analyser_sources += files(
  'attach.c',
  'call_totals.c',
  'calls.c',
  'control_flow.c',
  'cost.c',
  'counters.c',
  'instruction_' + probe_arch + '.c',
  'objects.c',
  'output.c',
  'probe_set.c',
  'traced_functions.c',
  'tracer.c',
)
