#include "object/site.h"

#include "unwind/derive.h"
#include "unwind/go_rules.h"
#include "unwind/roots.h"

/* NULL unless the object has a file for this architecture, with that offset in a segment. */
static struct elf_file *find_in_file(const struct arch *arch, struct object *object,
				     uint64_t offset, uint64_t *link_address)
{
	struct elf_file *file = object_file(object);

	return file && elf_file_header(file)->e_machine == arch->elf_machine &&
			       elf_file_address_of(file, offset, link_address)
		       ? file
		       : NULL;
}

static struct error *find_rule(struct code_source *code, uint64_t link_address,
			       struct code_site *site)
{
	struct gopclntab *go_table;
	struct unwind_rule rule;
	struct cfi *cfi;

	/* Go writes .debug_frame too, but only its own table tells of roots and stack switches. */
	TRY(object_gopclntab(site->object, &go_table));
	if (go_table && go_find_rule(code->arch, go_table, link_address, &rule, &site->kind)) {
		site->rule = facts_keep_rule(code, &rule);
		return NULL;
	}
	TRY(object_cfi(site->object, &cfi));
	return cfi_find(cfi, link_address, &site->rule);
}

static struct error *find_separate_rule(uint64_t link_address, struct code_site *site)
{
	struct cfi *cfi;

	TRY(object_cfi(site->object, &cfi));
	if (!cfi_wants_debug_file(cfi))
		return NULL;
	cfi_add_debug_file(cfi, object_debug_file(site->object));
	return cfi_find(cfi, link_address, &site->rule);
}

/*
 * .ARM.exidx knows no prologues or epilogues, and clang describes no epilogues for ARM and RISC-V.
 * For an interrupted frame that may be in one, the instructions give the rule instead.
 */
static void drop_inexact_rule(struct code_source *code, uint64_t address, struct code_site *site)
{
	const struct unwind_rule *rule = site->rule;
	struct unwind_rule derived;

	if (!rule || site->kind != CODE_FILE || site->object->gopclntab ||
	    rule->return_address.kind == LOCATION_UNDEFINED ||
	    derive_is_in_body(code, address, rule->cfa.base))
		return;
	if (rule->flags & RULE_AT_CALLS || (derive_rule(code, address, false, false, &derived) &&
					    !(derived.flags & RULE_UNCERTAIN)))
		site->rule = NULL;
}

/* Looks at the instructions around an address that may be something other than it seems. */
static enum code_kind kind_by_instructions(struct code_source *code, uint64_t address,
					   bool is_return, const struct code_site *site)
{
	struct code_window window;
	uint64_t target;

	if (!code_read_window(code, address, &window))
		return CODE_FILE;
	if (code->arch->is_signal_return(&window))
		return CODE_SIGNAL_RETURN;
	if (is_return && !code->arch->follows_call(&window, &target))
		return root_is_coroutine_end(code, address) ? CODE_COROUTINE_ROOT
							    : CODE_AFTER_NO_CALL;
	return (!site->rule || site->rule->flags & RULE_AT_CALLS) &&
			       root_is_thread_start(code, address, is_return)
		       ? CODE_ROOT
		       : CODE_FILE;
}

static struct error *describe(struct code_source *code, uint64_t address, bool is_return,
			      struct code_site *site)
{
	enum log_object_kind object_kind = site->object->described.kind;
	uint64_t link_address;

	site->rule = NULL;
	site->kind = object_kind == LOG_OBJECT_JIT ? CODE_GENERATED : CODE_FILE;

	struct elf_file *file =
		find_in_file(code->arch, site->object, site->offset - is_return, &link_address);

	if (!file)
		return NULL;
	TRY(find_rule(code, link_address, site));

	const struct unwind_rule *rule = site->rule;

	if (rule && rule->flags & RULE_SIGNAL_FRAME)
		site->kind = CODE_SIGNAL_RETURN;
	/* The byte before a trampoline or a coroutine's root may be another function's last. */
	else if (!rule || rule->flags & (RULE_ENDS_FUNCTION | RULE_AT_CALLS) ||
		 object_kind == LOG_OBJECT_VDSO)
		site->kind = kind_by_instructions(code, address, is_return, site);
	if (rule || site->kind != CODE_FILE)
		return NULL;

	uint64_t entry = arch_code_address(code->arch, elf_file_header(file)->e_entry);
	uint64_t load_bias = arch_plain_address(code->arch, address) - is_return - link_address;

	if (entry && root_is_program_start(code, entry + load_bias, address, is_return))
		site->kind = CODE_ROOT;
	else if (!is_return && elf_is_in_plt(file, link_address))
		site->kind = CODE_PLT_STUB;
	else
		TRY(find_separate_rule(link_address, site));
	return NULL;
}

struct error *site_describe(struct code_source *code, uint64_t address, bool is_return,
			    struct code_site *site)
{
	TRY(describe(code, address, is_return, site));
	if (!is_return && code->arch->tables_may_omit_epilogues)
		drop_inexact_rule(code, address, site);
	return NULL;
}

/* Leaves *out as it is if no unwind entry holds the address. */
static struct error *find_entry(const struct arch *arch, struct object *object,
				uint64_t link_address, uint64_t address, struct code_extent *out)
{
	const struct unwind_rule *first;
	uint64_t start, size;
	struct cfi *cfi;

	TRY(object_cfi(object, &cfi));
	TRY(cfi_find_function(cfi, link_address, &start, &size));
	if (!size)
		return NULL;
	TRY(cfi_find(cfi, start, &first));
	out->start = address - (link_address - start);
	out->end = out->start + size;
	out->is_fragment = !first || first->cfa.kind != LOCATION_IS_REGISTER ||
			   first->cfa.base != arch->sp ||
			   first->cfa.offset != arch_call_bytes(arch);
	return NULL;
}

struct error *site_find_function(const struct arch *arch, struct object *object, uint64_t offset,
				 uint64_t address, struct code_extent *out)
{
	struct gopclntab *go_table;
	struct go_function function;
	struct elf_symbol symbol;
	uint64_t link_address;

	*out = (struct code_extent){ 0 };
	if (find_in_file(arch, object, offset, &link_address)) {
		TRY(object_gopclntab(object, &go_table));
		if (go_table && gopclntab_find(go_table, link_address, &function)) {
			out->start = address - (link_address - function.address);
			out->end = out->start + function.size;
			return NULL;
		}
		TRY(find_entry(arch, object, link_address, address, out));
	}
	if (out->start)
		return NULL;
	TRY(object_find_symbol(object, offset, &symbol));
	if (symbol.name && !symbol.is_label) {
		out->start = address - (offset - symbol.address);
		out->end = out->start + symbol.size;
		out->is_fragment = strstr(symbol.name, ".cold");
	}
	return NULL;
}
