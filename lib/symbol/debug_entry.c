#include "symbol/debug_entry.h"

struct debug_attribute {
	Dwarf_Attribute handle;
	Dwarf_Half form;
};

static void debug_attribute_release(struct debug_attribute *attribute)
{
	if (attribute->handle)
		dwarf_dealloc_attribute(attribute->handle);
}

static struct debug_attribute attribute_of(struct debug_entry entry, unsigned name)
{
	struct debug_file *file = entry.file;
	struct debug_attribute attribute = { 0 };

	if (entry.die &&
	    debug_ok(file, dwarf_attr(entry.die, name, &attribute.handle, &file->error)))
		debug_ok(file, dwarf_whatform(attribute.handle, &attribute.form, &file->error));
	return attribute;
}

void debug_entry_release(struct debug_entry *entry)
{
	if (entry->die)
		dwarf_dealloc_die(TAKE(entry->die));
}

static struct debug_entry entry_if(struct debug_file *file, int status, const Dwarf_Die *die)
{
	return (struct debug_entry){ file, debug_ok(file, status) ? *die : NULL };
}

struct debug_entry debug_entry_at(struct debug_file *file, uint64_t offset)
{
	Dwarf_Die die = NULL;

	return entry_if(file, dwarf_offdie_b(file->handle, offset, true, &die, &file->error), &die);
}

struct debug_entry debug_entry_child(struct debug_entry entry)
{
	Dwarf_Die die = NULL;

	if (!entry.die)
		return entry;
	return entry_if(entry.file, dwarf_child(entry.die, &die, &entry.file->error), &die);
}

/* Given no entry, libdwarf returns the root of the current unit. */
static struct debug_entry sibling_of(struct debug_entry entry)
{
	struct debug_file *file = entry.file;
	Dwarf_Die die = NULL;

	return entry_if(file, dwarf_siblingof_b(file->handle, entry.die, true, &die, &file->error),
			&die);
}

void debug_entry_advance(struct debug_entry *entry)
{
	struct debug_entry next = sibling_of(*entry);

	/* A damaged link to a sibling must not lead in a circle. */
	if (next.die && debug_entry_offset(next) <= debug_entry_offset(*entry))
		debug_entry_release(&next);
	debug_entry_release(entry);
	*entry = next;
}

struct debug_entry debug_entry_follow(struct debug_entry entry, unsigned name)
{
	SCOPED(debug_attribute) link = attribute_of(entry, name);
	struct debug_file *file = entry.file;
	bool is_shared = link.form == DW_FORM_GNU_ref_alt || link.form == DW_FORM_ref_sup4 ||
			 link.form == DW_FORM_ref_sup8;
	Dwarf_Off offset;

	if (!link.form || link.form == DW_FORM_ref_sig8 || (is_shared && !file->shared) ||
	    !debug_ok(file, dwarf_global_formref(link.handle, &offset, &file->error)))
		return (struct debug_entry){ 0 };
	if (is_shared)
		return debug_entry_at(file->shared, offset);
	return debug_entry_at(link.form == DW_FORM_ref_addr ? file->whole : file, offset);
}

uint64_t debug_entry_offset(struct debug_entry entry)
{
	Dwarf_Off offset = 0;

	debug_ok(entry.file, dwarf_dieoffset(entry.die, &offset, &entry.file->error));
	return offset;
}

unsigned debug_entry_tag(struct debug_entry entry)
{
	Dwarf_Half tag = 0;

	debug_ok(entry.file, dwarf_tag(entry.die, &tag, &entry.file->error));
	return tag;
}

uint64_t debug_entry_part_offset(struct debug_entry entry, unsigned section)
{
	Dwarf_Debug_Fission_Per_CU parts = { 0 };

	debug_ok(entry.file, dwarf_get_debugfission_for_die(entry.die, &parts, &entry.file->error));
	return parts.pcu_offset[section];
}

/* libdwarf 20210528 would look in the first unit's part of a package, whatever the unit. */
static const char *split_text(struct debug_entry entry, uint64_t index)
{
	Dwarf_Half version = 0, offset_size = 0;

	dwarf_get_version_of_die(entry.die, &version, &offset_size);
	offset_size = offset_size == 8 ? 8 : 4;

	uint64_t table = debug_entry_part_offset(entry, DW_SECT_STR_OFFSETS) +
			 (version >= 5 ? 2 * offset_size : 0);
	struct cursor slot =
		debug_file_cursor(entry.file, DEBUG_STR_OFFSETS, table + index * offset_size);
	uint64_t offset = cursor_unsigned(&slot, offset_size);

	return slot.failed ? "" : debug_file_text(entry.file, DEBUG_STR, offset);
}

static const char *read_text(struct debug_entry entry, struct debug_attribute attribute)
{
	struct debug_file *file = entry.file;
	Dwarf_Unsigned number;
	char *text;

	if (attribute.form == DW_FORM_GNU_strp_alt || attribute.form == DW_FORM_strp_sup)
		return file->shared && debug_ok(file, dwarf_global_formref(attribute.handle,
									   &number, &file->error))
			       ? debug_file_text(file->shared, DEBUG_STR, number)
			       : "";
	if (file->is_split && attribute.form != DW_FORM_string && attribute.form != DW_FORM_strp)
		return debug_ok(file,
				dwarf_get_debug_str_index(attribute.handle, &number, &file->error))
			       ? split_text(entry, number)
			       : "";
	return debug_ok(file, dwarf_formstring(attribute.handle, &text, &file->error)) ? text : "";
}

const char *debug_entry_text(struct debug_entry entry, unsigned name)
{
	SCOPED(debug_attribute) attribute = attribute_of(entry, name);
	const char *text = attribute.form ? read_text(entry, attribute) : "";

	return *text ? text : NULL;
}

static int read_number(struct debug_attribute attribute, Dwarf_Unsigned *number, Dwarf_Error *error)
{
	switch (attribute.form) {
	case DW_FORM_addr:
		return dwarf_formaddr(attribute.handle, number, error);
	case DW_FORM_addrx:
	case DW_FORM_addrx1:
	case DW_FORM_addrx2:
	case DW_FORM_addrx3:
	case DW_FORM_addrx4:
	case DW_FORM_GNU_addr_index:
		return dwarf_get_debug_addr_index(attribute.handle, number, error);
	case DW_FORM_sec_offset:
		return dwarf_global_formref(attribute.handle, number, error);
	case DW_FORM_sdata:
	case DW_FORM_implicit_const:
		return dwarf_formsdata(attribute.handle, (Dwarf_Signed *)number, error);
	default:
		return dwarf_formudata(attribute.handle, number, error);
	}
}

struct debug_value debug_entry_value(struct debug_entry entry, unsigned name)
{
	SCOPED(debug_attribute) attribute = attribute_of(entry, name);
	Dwarf_Unsigned number = 0;

	if (!attribute.form ||
	    !debug_ok(entry.file, read_number(attribute, &number, &entry.file->error)))
		return (struct debug_value){ 0 };
	return (struct debug_value){ number, attribute.form };
}

bool debug_unit_next(struct debug_file *file, struct debug_unit *unit, struct debug_entry *root)
{
	Dwarf_Half extension_size, kind;
	Dwarf_Unsigned length, type_offset, next;
	Dwarf_Off abbreviations;
	Dwarf_Sig8 signature = { 0 };

	*unit = (struct debug_unit){ .file = file, .linked = file };
	if (!debug_ok(file, dwarf_next_cu_header_d(file->handle, true, &length, &unit->version,
						   &abbreviations, &unit->address_size,
						   &unit->offset_size, &extension_size, &signature,
						   &type_offset, &next, &kind, &file->error)))
		return false;
	*root = sibling_of((struct debug_entry){ .file = file });
	if (!root->die)
		return false;

	struct cursor id = cursor_over(signature.signature, sizeof(signature.signature));

	unit->root = debug_entry_offset(*root);
	unit->split_id = unit->version >= 5 ? cursor_u64(&id)
					    : debug_entry_value(*root, DW_AT_GNU_dwo_id).number;
	unit->address_size = unit->address_size == 4 ? 4 : 8;
	unit->offset_size = unit->offset_size == 4 ? 4 : 8;
	return true;
}
