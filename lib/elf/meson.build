recorder_sources += files('file.c', 'identity.c', 'plt.c', 'symbols.c', 'vdso.c')
if fs.exists('unwind_sections.c')
  recorder_sources += files('unwind_sections.c')
endif
