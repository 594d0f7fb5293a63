# lib/probe builds its BPF program with the same tools.
bpf = get_option('bpf').disable_auto_if(recorder_only)
probe_arch = host_machine.cpu_family()
bpf = bpf.require(probe_arch in ['x86_64', 'aarch64'], error_message: 'needs x86-64 or arm64')

bpf_compiler = find_program('clang', required: bpf, native: true)
bpf_libraries = [dependency('libbpf', version: '>=1.0', required: bpf)]

has_bpf = bpf_compiler.found()
foreach needed : bpf_libraries
  has_bpf = has_bpf and needed.found()
endforeach

if not has_bpf
  recorder_sources += files('absent.c')
  subdir_done()
endif

# For BPF, clang does not look where Debian keeps <asm/types.h>.
multiarch = run_command(bpf_compiler, '-print-multiarch', check: false).stdout().strip()
bpf_compile = [
  bpf_compiler, '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-Wall',
  '-DPROBE_ARCH_' + probe_arch,
  '-fdebug-prefix-map=' + meson.project_build_root() + '=.',
  '-I', meson.current_source_dir() / '..',
  '-idirafter', bpf_libraries[0].get_variable('includedir'),
  '-idirafter', '/usr/include' / multiarch,
  '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
]
list_bytes = ['sh', '-c', 'od -An -v -tu1 "$0" | sed "s/[0-9][0-9]*/&,/g"', '@INPUT@']

recorder_libraries += bpf_libraries
recorder_sources += custom_target(
  input: custom_target(
    input: 'walk.bpf.c',
    output: 'walk.bpf.o',
    depfile: 'walk.bpf.d',
    command: bpf_compile,
  ),
  output: 'walk_bpf_bytes.h',
  command: list_bytes,
  capture: true,
)
recorder_sources += files(
  'kernel_types.c',
  'kernel_walker.c',
  'program.c',
  'rule_tables.c',
  'teacher.c',
)
