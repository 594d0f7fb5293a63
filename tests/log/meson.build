units += ['coverage', 'log']
units += ['sink']
