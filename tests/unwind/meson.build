units += ['decode', 'exidx', 'guesses', 'rules', 'spans']

# Programs that tests/e2e/test_unwind_truth.py and the benchmarks run.
foreach tool : ['compare_rules', 'single_step']
  executable('unwind_' + tool, tool + '.c', dependencies: library)
endforeach
