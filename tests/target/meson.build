units += ['threads']
