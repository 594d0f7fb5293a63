units += ['counters', 'raw_count']
