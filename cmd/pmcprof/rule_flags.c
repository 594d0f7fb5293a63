#include "pmcprof/rule_flags.h"

#include "symbol/rule_files.h"

struct error *flag_symbol_folder(void *field, const char *text)
{
	struct symbol_folders *folders = field;

	if (folders->count == MOST_SYMBOL_FOLDERS)
		return error_hint(error_usage("at most %d folders are taken", MOST_SYMBOL_FOLDERS),
				  "name a folder above them");
	return flag_text(&folders->paths[folders->count++], text);
}

#define FIELD(name) offsetof(struct rule_places, name)

const struct flag rule_flags[] = {
	{ 0, "symbols", "DIR", flag_symbol_folder, FIELD(folders),
	  "take missing unwind rules from builds in this tree; may be repeated" },
	{ 0, "sysroot", "DIR", flag_text, FIELD(sysroot),
	  "take them from this copy of the target's root" },
	{ 0 },
};
