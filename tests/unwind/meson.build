units += ['join', 'rules']
