recorder_sources += files(
  'embedded.c',
  'file.c',
  'gopclntab.c',
  'identity.c',
  'plt.c',
  'symbols.c',
  'unwind_sections.c',
  'vdso.c',
  'vdso_bodies.c',
)
