#include "symbol/debug_paths.h"

#include <limits.h>

#include "base/text.h"

struct path_entry {
	const char *name;
	uint64_t folder;
};

struct path_entries {
	ARRAY_MEMBERS(struct path_entry);
};

/* Drops `.` and `folder/..`, so that a header has one name however it was reached. */
static void tidy_path(char *path)
{
	char *floor = path + (*path == '/');
	char *end = floor;

	for (const char *part = floor; *part;) {
		size_t length = strcspn(part, "/");
		size_t taken = length + (part[length] == '/');
		bool is_parent = length == 2 && text_starts_with(part, "..");

		if (is_parent && end > floor) {
			for (end--; end > floor && end[-1] != '/';)
				end--;
		} else if (length > 1 || (length == 1 && *part != '.')) {
			end = (char *)memmove(end, part, taken) + taken;
			floor = is_parent ? end : floor;
		}
		part += taken;
	}
	*end = 0;
}

/* A field is a text or a number; the other half of the result is empty. */
static struct path_entry read_field(struct debug_path_lists *lists, uint64_t form)
{
	struct cursor *bytes = &lists->bytes;
	struct debug_file *file = lists->file;

	switch (form) {
	case DW_FORM_string:
		return (struct path_entry){ cursor_string(bytes) };
	case DW_FORM_line_strp:
		return (struct path_entry){ debug_file_text(
			file, DEBUG_LINE_STR, cursor_unsigned(bytes, lists->offset_size)) };
	case DW_FORM_strp:
		return (struct path_entry){ debug_file_text(
			file, DEBUG_STR, cursor_unsigned(bytes, lists->offset_size)) };
	case DW_FORM_udata:
		return (struct path_entry){ "", cursor_uleb(bytes) };
	case DW_FORM_data1:
		return (struct path_entry){ "", cursor_u8(bytes) };
	case DW_FORM_data2:
		return (struct path_entry){ "", cursor_u16(bytes) };
	case DW_FORM_data4:
		return (struct path_entry){ "", cursor_u32(bytes) };
	case DW_FORM_data8:
		return (struct path_entry){ "", cursor_u64(bytes) };
	case DW_FORM_data16:
	case DW_FORM_block:
		cursor_bytes(bytes, form == DW_FORM_block ? cursor_uleb(bytes) : 16);
		return (struct path_entry){ "" };
	default:
		cursor_fail(bytes);
		return (struct path_entry){ "" };
	}
}

/* DWARF 5: the meaning and form of each field, and then the entries. */
static struct error *read_described(struct debug_path_lists *lists, struct path_entries *out)
{
	struct cursor *bytes = &lists->bytes;
	unsigned field_count = cursor_u8(bytes);
	struct {
		uint64_t meaning, form;
	} fields[UINT8_MAX];

	for (unsigned i = 0; i < field_count; i++) {
		fields[i].meaning = cursor_uleb(bytes);
		fields[i].form = cursor_uleb(bytes);
	}
	for (uint64_t left = cursor_uleb(bytes); left && field_count && !bytes->failed; left--) {
		struct path_entry entry = { "" };

		for (unsigned i = 0; i < field_count; i++) {
			struct path_entry field = read_field(lists, fields[i].form);

			if (fields[i].meaning == DW_LNCT_path)
				entry.name = field.name;
			else if (fields[i].meaning == DW_LNCT_directory_index)
				entry.folder = field.folder;
		}
		TRY(ARRAY_PUSH(out, entry));
	}
	return NULL;
}

/* Before DWARF 5: entries from number 1 on, up to an empty name. */
static struct error *read_plain(struct cursor *bytes, bool are_files, struct path_entries *out)
{
	TRY(ARRAY_PUSH(out, (struct path_entry){ "" }));
	for (struct path_entry entry = { 0 }; *(entry.name = cursor_string(bytes));) {
		if (are_files) {
			entry.folder = cursor_uleb(bytes);
			cursor_uleb(bytes); /* the time */
			cursor_uleb(bytes); /* the size */
		}
		TRY(ARRAY_PUSH(out, entry));
	}
	return NULL;
}

static char *join(struct arena *text, const char *top, const char *folder, const char *name)
{
	char path[PATH_MAX];

	if (*name == '/')
		folder = "";
	if (*name == '/' || *folder == '/' || strcmp(folder, top) == 0)
		top = "";
	snprintf(path, sizeof(path), "%s%s%s%s%s", top, *top ? "/" : "", folder, *folder ? "/" : "",
		 name);
	tidy_path(path);
	return arena_strdup(text, path);
}

struct error *debug_paths_read(struct debug_path_lists *lists, struct arena *text,
			       struct debug_paths *out)
{
	AUTO_ARRAY struct path_entries folders = { 0 };
	AUTO_ARRAY struct path_entries files = { 0 };
	bool is_described = lists->version >= 5;

	TRY(is_described ? read_described(lists, &folders)
			 : read_plain(&lists->bytes, false, &folders));
	TRY(is_described ? read_described(lists, &files) : read_plain(&lists->bytes, true, &files));
	TRY(ARRAY_RESIZE(out, files.count));
	for (size_t i = 0; i < files.count; i++) {
		struct path_entry file = files.items[i];

		if (*file.name && file.folder < folders.count)
			TRY_ALLOC(out->items[i] = join(text, lists->build_folder,
						       folders.items[file.folder].name, file.name));
	}
	return NULL;
}
