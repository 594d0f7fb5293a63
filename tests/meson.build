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

if get_option('fuzzers')
  subdir('fuzz')
endif
