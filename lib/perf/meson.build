recorder_sources += files(run_command('sh', '-c', 'ls *.c', check: false).stdout().split())
recorder_libraries += cc.find_library('pfm')
