units += ['stopwatch', 'verdict']
