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
  subdir('man')
  subdir('scripts')
  subdir('tests')
endif
