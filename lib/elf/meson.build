recorder_sources += files('file.c', 'identity.c', 'plt.c', 'symbols.c', 'unwind_sections.c', 'vdso.c')
