install_man(run_command('sh', '-c', 'ls *.[1-8]', check: false).stdout().split())
