units += ['log']
