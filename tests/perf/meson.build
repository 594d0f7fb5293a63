units += ['event', 'ratio']
