recorder_sources += files(
  'bytes.c',
  'dynamic.c',
  'embedded.c',
  'file.c',
  'gopclntab.c',
  'identity.c',
  'plt.c',
  'symbol_lookup.c',
  'symbols.c',
  'unwind_sections.c',
  'vdso.c',
  'vdso_bodies.c',
)
