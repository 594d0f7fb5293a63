units += ['containers', 'parse', 'text']
