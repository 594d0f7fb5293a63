# Unit tests. tests/FOLDER/meson.build adds the NAME of each FOLDER/NAME_test.c to `units`.
cmocka = dependency('cmocka', required: get_option('tests'))

foreach layer : layers
  units = []
  if cmocka.found() and fs.exists(layer / 'meson.build')
    subdir(layer)
  endif
  foreach unit : units
    name = '@0@_@1@_test'.format(layer, unit)
    source = layer / unit + '_test.c'
    test(name, executable(name, source, dependencies: [library, cmocka]), timeout: 120)
  endforeach
endforeach

# The programs again, with an allocation that can be made to fail.
if cmocka.found()
  wrapped = []
  foreach function : ['malloc', 'calloc', 'realloc', 'reallocarray', 'aligned_alloc', 'strdup',
                      'strndup', 'vasprintf', 'open_memstream']
    wrapped += '-Wl,--wrap=' + function
  endforeach
  foreach program : [pmcprof_program, pmcstat_program]
    executable(
      'failing-' + program.name(),
      'support/failing_allocations.c',
      objects: program.extract_all_objects(recursive: false),
      dependencies: library,
      link_args: wrapped,
    )
  endforeach
endif

if get_option('fuzzers')
  subdir('fuzz')
endif
