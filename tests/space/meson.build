units += ['space']
