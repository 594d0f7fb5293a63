recorder_sources += files(run_command('sh', '-c', 'ls *.c', check: false).stdout().split())

# Relocating libpfm4's tables is slow, so a dynamic build loads it only when a name needs them.
pfm = cc.find_library('pfm')
recorder_libraries += recorder_only ? pfm : dependency('dl')
