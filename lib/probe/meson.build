bpf = get_option('bpf').disable_auto_if(recorder_only)
probe_arch = host_machine.cpu_family()
bpf = bpf.require(probe_arch in ['x86_64', 'aarch64'], error_message: 'needs x86-64 or arm64')

bpf_compiler = find_program('clang', required: bpf, native: true)
probe_libraries = [dependency('libbpf', version: '>=1.0', required: bpf)]

has_bpf = bpf_compiler.found()
foreach needed : probe_libraries
  has_bpf = has_bpf and needed.found()
endforeach

if not has_bpf
  analyser_sources += files('calls_absent.c')
  subdir_done()
endif

# For BPF, clang does not look where Debian keeps <asm/types.h>.
multiarch = run_command(bpf_compiler, '-print-multiarch', check: false).stdout().strip()
bpf_object = custom_target(
  input: 'calls.bpf.c',
  output: 'calls.bpf.o',
  depend_files: 'shared.h',
  command: [
    bpf_compiler, '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-Wall',
    '-DPROBE_ARCH_' + probe_arch,
    '-fdebug-prefix-map=' + meson.project_build_root() + '=.',
    '-I', meson.current_source_dir() / '..',
    '-idirafter', probe_libraries[0].get_variable('includedir'),
    '-idirafter', '/usr/include' / multiarch,
    '-c', '@INPUT@', '-o', '@OUTPUT@',
  ],
)

analyser_libraries += probe_libraries
analyser_sources += custom_target(
  input: bpf_object,
  output: 'calls_bpf_bytes.h',
  command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed "s/[0-9][0-9]*/&,/g"', '@INPUT@'],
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
