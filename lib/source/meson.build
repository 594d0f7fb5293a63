analyser_sources += files('input_file.c', 'input_listener.c', 'input_recorder.c', 'listener.c',
			  'recorder_process.c', 'remote.c', 'source.c', 'waiter.c', )
