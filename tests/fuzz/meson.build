# Each NAME_fuzz.c here is a target, with its seeds in seeds/NAME.
listing = run_command('find', meson.current_source_dir(), '-name', '*_fuzz.c', check: true)
foreach source : listing.stdout().split()
  executable(fs.stem(source), source, dependencies: library, link_args: '-fsanitize=fuzzer')
endforeach
