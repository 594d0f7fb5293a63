units += ['counters', 'meter']
