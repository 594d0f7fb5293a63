#include "pmcprof/symbol_flags.h"

#include "annotate/annotation.h"
#include "pmcprof/rule_flags.h"
#include "symbol/symbolizer.h"

#define FIELD(name) offsetof(struct symbolizer_options, name)

const struct flag symbol_flags[] = {
	{ 0, "sysroot", "DIR", flag_text, FIELD(sysroot),
	  "find programs and debug files here, not on this machine" },
	{ 0, "symbols", "DIR", flag_symbol_folder, FIELD(folders),
	  "also find them by id anywhere in this tree; may be repeated" },
	{ 0, "no-inline", NULL, flag_switch, FIELD(no_inline),
	  "do not show inlined functions as frames" },
	{ 0, "runtime-frames", NULL, flag_switch, FIELD(keeps_runtime_frames),
	  "show the C frames of Python, Java and Node themselves" },
	{ 0, "vmlinux", "FILE", flag_text, FIELD(vmlinux), "the recorded kernel's ELF image" },
	{ 0, "kallsyms", "FILE", flag_text, FIELD(kallsyms),
	  "a copy of the recorded kernel's /proc/kallsyms" },
	{ 0, "modules", "DIR", flag_text, FIELD(module_directory),
	  "a folder that holds the recorded kernel's modules" },
	{ 0 },
};

struct error *flag_source_map(void *field, const char *text)
{
	TRY(annotate_check_source_map(text));
	return flag_texts(field, text);
}
