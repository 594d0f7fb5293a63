units += ['log']
units += ['sink']
