foreach name : ['elf_symbols', 'event', 'log', 'name_lists', 'perfdata', 'unwind']
  target = name + '_fuzz'
  executable(target, target + '.c', dependencies: library, link_args: '-fsanitize=fuzzer')
endforeach
