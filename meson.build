project(
  'pmcprof',
  'c',
  version: '0.1.0',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
fs = import('fs')
recorder_only = get_option('recorder_only')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-D_TIME_BITS=64',
  '-DPMCPROF_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow',
  '-Wvla',
  '-Wmissing-prototypes',
  '-Wstrict-prototypes',
  '-Wno-unused-parameter',
  '-Wno-missing-field-initializers',
  '-ffunction-sections',
  '-fdata-sections',
  language: 'c',
)
add_project_link_arguments('-Wl,--gc-sections', language: 'c')
if recorder_only
  add_project_arguments('-DRECORDER_ONLY', language: 'c')
endif

subdir('lib')
subdir('cmd')

# Made here, so that the programs lie at the top of the build folder.
program_options = {'dependencies': library, 'include_directories': 'cmd', 'install': true}
if recorder_only
  executable('pmcprof', cli_sources, pmcprof_sources, pmcstat_sources, kwargs: program_options)
  install_symlink('pmcstat', pointing_to: 'pmcprof', install_dir: get_option('bindir'))
else
  pmcprof_program = executable('pmcprof', cli_sources, pmcprof_sources, kwargs: program_options)
  pmcstat_program = executable('pmcstat', cli_sources, pmcstat_sources, kwargs: program_options)
  # It is loaded into other programs, so it is optimised and unsanitized in every build.
  shared_library(
    'pmcprof-heap',
    heap_library_sources,
    include_directories: library_includes,
    dependencies: [dependency('threads'), cc.find_library('dl', required: false)],
    c_args: ['-fno-builtin', '-fno-plt', '-fasynchronous-unwind-tables', '-fno-sanitize=all'],
    link_args: ['-fno-sanitize=all', '-Wl,-z,now'],
    gnu_symbol_visibility: 'hidden',
    override_options: ['optimization=2', 'b_sanitize=none', 'b_coverage=false', 'b_lto=false'],
    install: true,
    install_dir: get_option('bindir') / '..' / 'lib' / 'pmcprof',
  )
  subdir('man')
  subdir('scripts')
  subdir('tests')
endif
