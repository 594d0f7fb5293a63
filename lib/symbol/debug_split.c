#include "symbol/debug_split.h"

enum {
	/* What follows the length in the header of a table of range lists. */
	LIST_HEADER_BYTES = 8
};

struct split_unit {
	uint64_t key; /* its DWO id */
	struct debug_unit unit;
};

void debug_split_release(struct debug_split *split)
{
	ARRAY_EACH(file, &split->files)
		debug_file_destroy(*file);
	free(split->files.items);
	free(split->found.items);
	TABLE_RELEASE(&split->units);
}

static struct error *add_file(struct debug_split *split, struct found_file found)
{
	struct debug_unit unit;

	TRY(ARRAY_PUSH(&split->files, NULL));

	struct debug_file *file =
		debug_file_open(&split->search->local, found.elf, DEBUG_FILE_SPLIT);

	split->files.items[split->files.count - 1] = file;
	if (file)
		TRY(ARRAY_PUSH(&split->found, found));
	for (SCOPED(debug_entry) root = { 0 }; file && debug_unit_next(file, &unit, &root);
	     debug_entry_release(&root)) {
		bool is_new;
		struct split_unit *row;

		if (debug_entry_tag(root) != DW_TAG_compile_unit)
			continue;
		unit.list_base = debug_entry_part_offset(root, DW_SECT_RNGLISTS) +
				 (unit.offset_size == 8 ? 12 : 4) + LIST_HEADER_BYTES;
		TRY(TABLE_INTERN(&split->units, unit.split_id, &row, &is_new));
		if (is_new)
			row->unit = unit;
	}
	return NULL;
}

static struct error *seek(struct debug_split *split, uint64_t id, const char *folder,
			  const char *name)
{
	struct search *search = split->search;
	const char *program = split->program_path;

	if (!split->has_sought_package) {
		split->has_sought_package = true;
		TRY(add_file(split, local_file_at(&search->local, "%s.dwp", program)));
		if (split->debug_path && !TABLE_FIND(&split->units, id))
			TRY(add_file(split,
				     local_file_at(&search->local, "%s.dwp", split->debug_path)));
	}
	if (!TABLE_FIND(&split->units, id))
		TRY(add_file(split,
			     *name == '/' ? local_file_at(&search->local, "%s", name)
					  : local_file_at(&search->local, "%s/%s", folder, name)));
	if (!TABLE_FIND(&split->units, id))
		TRY(add_file(split, local_file_at(&search->local, "%.*s%s",
						  (int)(basename(program) - program), program,
						  basename(name))));
	return NULL;
}

struct error *debug_split_find(struct debug_split *split, const struct debug_unit *skeleton,
			       struct debug_unit *out)
{
	*out = *skeleton;
	if (!skeleton->split_id)
		return NULL;

	SCOPED(debug_entry) root = debug_entry_at(skeleton->file, skeleton->root);
	const char *name = debug_entry_text(root, DW_AT_dwo_name)
				   ?: debug_entry_text(root, DW_AT_GNU_dwo_name);

	if (!name)
		return NULL;
	TRY(seek(split, skeleton->split_id, debug_entry_text(root, DW_AT_comp_dir) ?: ".", name));

	const struct split_unit *found = TABLE_FIND(&split->units, skeleton->split_id);

	if (!found) {
		if (!split->has_warned)
			notice(split->search->options.messages,
			       "%s lacks some inlined functions: there is no %s of the same build",
			       basename(split->program_path), name);
		split->has_warned = true;
		return NULL;
	}
	out->file = found->unit.file;
	out->root = found->unit.root;
	out->list_base = found->unit.list_base;
	out->ranges_base = debug_entry_value(root, DW_AT_GNU_ranges_base).number;
	return NULL;
}
