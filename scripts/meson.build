datadir = get_option('datadir')

# bash loads the file that has the command's name.
bash_completions = datadir / 'bash-completion' / 'completions'
install_data('completion/pmcprof.bash', rename: 'pmcprof', install_dir: bash_completions)
install_symlink('pmcstat', pointing_to: 'pmcprof', install_dir: bash_completions)
install_data('completion/_pmcprof', install_dir: datadir / 'zsh' / 'site-functions')

# An example to copy, so it goes where systemd does not look.
install_data('systemd/pmcprof.service', install_dir: datadir / 'doc' / 'pmcprof' / 'examples')

# The static recorders that --ssh uploads: those that scripts/build-static has made by then.
meson.add_install_script('install-recorders', meson.project_source_root(), get_option('bindir'))
