/* What the unwinder needs to know of one address in an object. */
#include "object/object.h"

/* The start-up code of loaders and of musl has no rules, and is no longer than this. */
enum {
	ENTRY_CODE_BYTES = 160
};

static struct error *is_entry_code(struct object *object, uint64_t address, bool *out)
{
	uint64_t entry = elf_file_header(object->file)->e_entry;
	const struct rule *rule = NULL;

	*out = entry && address - entry < ENTRY_CODE_BYTES;
	if (*out)
		TRY(cfi_find(object->cfi, entry, &rule));
	*out &= !rule;
	return NULL;
}

struct error *object_describe_site(const struct arch *arch, bool is_return, struct site *site)
{
	struct object *object = site->object;
	struct code_window code;
	struct cfi *cfi;
	uint64_t address;
	bool is_entry;

	site->rule = NULL;
	site->kind = object->described.kind == LOG_OBJECT_JIT ? SITE_GENERATED : SITE_FILE;
	if (!arch || !object_file(object) ||
	    elf_file_header(object->file)->e_machine != arch->elf_machine ||
	    !elf_file_address_of(object->file, site->offset - is_return, &address))
		return NULL;
	TRY(object_cfi(object, &cfi));
	TRY(cfi_find(cfi, address, &site->rule));

	/* The instruction before the vdso's trampoline may be another function's last. */
	bool may_be_trampoline = !site->rule || object->described.kind == LOG_OBJECT_VDSO;

	if ((site->rule && site->rule->is_signal) ||
	    (may_be_trampoline && object_read_code(object, site->offset, &code) &&
	     arch->is_signal_return(&code)))
		site->kind = SITE_SIGNAL_RETURN;
	if (site->rule || site->kind != SITE_FILE)
		return NULL;
	TRY(is_entry_code(object, address, &is_entry));
	if (is_entry)
		site->kind = SITE_ENTRY;
	else if (!is_return && elf_is_in_plt(object->file, address))
		site->kind = SITE_STUB;
	return NULL;
}
