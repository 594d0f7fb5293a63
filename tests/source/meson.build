units += ['source']
