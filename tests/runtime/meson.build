units += ['v8_scripts']
