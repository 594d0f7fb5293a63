analyser_sources += files()
