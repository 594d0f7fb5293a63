foreach source : run_command('sh', '-c', 'ls *_fuzz.c', check: false).stdout().split()
  executable(fs.stem(source), source, dependencies: library, link_args: '-fsanitize=fuzzer')
endforeach
