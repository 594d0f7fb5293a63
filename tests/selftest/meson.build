units += ['stack_check']
