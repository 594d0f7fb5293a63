recorder_sources += files(
  'file.c',
  'gopclntab.c',
  'identity.c',
  'plt.c',
  'symbols.c',
  'unwind_sections.c',
  'vdso.c',
  'vdso_bodies.c',
)
