units += ['stack_tops']
