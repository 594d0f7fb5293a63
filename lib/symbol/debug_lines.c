#include "symbol/debug_lines.h"

#include <limits.h>

struct line_program {
	struct debug_file *file;
	Dwarf_Line_Context context;
	Dwarf_Unsigned version;
	const char *build_folder;
};

static void line_program_release(struct line_program *program)
{
	if (program->context)
		dwarf_srclines_dealloc_b(program->context);
}

/* Drops `.` and `folder/..`, so that a header has one name however it was reached. */
static void tidy_path(char *path)
{
	char *floor = path + (*path == '/');
	char *end = floor;

	for (const char *part = floor; *part;) {
		size_t length = strcspn(part, "/");
		size_t taken = length + (part[length] == '/');
		bool is_parent = length == 2 && strncmp(part, "..", 2) == 0;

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

static void join_path(const struct line_program *program, uint64_t folder_number, const char *name,
		      char path[PATH_MAX])
{
	struct debug_file *file = program->file;
	const char *folder = "";
	const char *top = "";

	/* Folder 0 is the build's own, which only DWARF 5 lists. */
	if (*name != '/' && (folder_number || program->version >= 5))
		debug_ok(file, dwarf_srclines_include_dir_data(program->context,
							       (Dwarf_Signed)folder_number, &folder,
							       &file->error));
	if (*name != '/' && *folder != '/' && strcmp(folder, program->build_folder) != 0)
		top = program->build_folder;
	snprintf(path, PATH_MAX, "%s%s%s%s%s", top, *top ? "/" : "", folder, *folder ? "/" : "",
		 name);
	tidy_path(path);
}

static struct error *read_files(struct debug_lines *lines, const struct line_program *program,
				struct arena *paths)
{
	struct debug_file *file = program->file;
	Dwarf_Signed first, count, end;

	if (!debug_ok(file, dwarf_srclines_files_indexes(program->context, &first, &count, &end,
							 &file->error)))
		return NULL;
	TRY(ARRAY_RESIZE(&lines->files, end));
	for (Dwarf_Signed number = first; number < end; number++) {
		Dwarf_Unsigned folder, time, size;
		Dwarf_Form_Data16 *checksum;
		const char *name = NULL;
		char path[PATH_MAX];

		if (!debug_ok(file,
			      dwarf_srclines_files_data_b(program->context, number, &name, &folder,
							  &time, &size, &checksum, &file->error)) ||
		    !name)
			continue;
		join_path(program, folder, name, path);
		TRY_ALLOC(lines->files.items[number] = arena_strdup(paths, path));
	}
	return NULL;
}

static struct error *add_row(struct debug_lines *lines, struct debug_file *file, Dwarf_Line row,
			     uint64_t start, uint64_t end)
{
	struct debug_range *last =
		lines->rows.count ? &lines->ranges.items[lines->rows.count - 1] : NULL;
	Dwarf_Unsigned file_number, line;

	if (end <= start || end - start > INT32_MAX ||
	    !debug_ok(file, dwarf_line_srcfileno(row, &file_number, &file->error)) ||
	    !debug_ok(file, dwarf_lineno(row, &line, &file->error)))
		return NULL;
	if (last && last->start + last->size == start && last->size <= INT32_MAX &&
	    lines->rows.items[last->owner].line == line &&
	    lines->rows.items[last->owner].file == file_number) {
		last->size += end - start;
		return NULL;
	}
	TRY(ARRAY_PUSH(&lines->rows, (struct debug_line){ file_number, line }));
	return ARRAY_PUSH(&lines->ranges,
			  (struct debug_range){ start, end - start, lines->rows.count - 1 });
}

/* A row holds from its address to that of the next one in its sequence. */
static struct error *read_rows(struct debug_lines *lines, const struct line_program *program,
			       uint64_t code_start)
{
	struct debug_file *file = program->file;
	Dwarf_Bool is_end = true;
	bool is_discarded = false;
	Dwarf_Addr address = 0;
	Dwarf_Signed count;
	Dwarf_Line *rows;

	if (!debug_ok(file, dwarf_srclines_from_linecontext(program->context, &rows, &count,
							    &file->error)))
		return NULL;
	for (Dwarf_Signed i = 0; i < count; i++) {
		uint64_t before = address;

		debug_ok(file, dwarf_lineaddr(rows[i], &address, &file->error));
		if (is_end)
			is_discarded = address < code_start;
		else if (!is_discarded)
			TRY(add_row(lines, file, rows[i - 1], before, address));
		debug_ok(file, dwarf_lineendsequence(rows[i], &is_end, &file->error));
	}
	return debug_ranges_sort(&lines->ranges);
}

struct error *debug_lines_read(struct debug_lines *lines, const struct debug_unit *unit,
			       struct arena *paths)
{
	if (lines->were_read)
		return NULL;
	lines->were_read = true;

	struct debug_file *file = unit->file;
	SCOPED(debug_entry) root = debug_entry_at(file, unit->root);
	SCOPED(line_program)
	program = { file, .build_folder = debug_entry_text(root, DW_AT_comp_dir) ?: "" };
	Dwarf_Line_Context context = NULL;
	Dwarf_Small tables;

	if (!root.die || !debug_ok(file, dwarf_srclines_b(root.die, &program.version, &tables,
							  &context, &file->error)))
		return NULL;
	program.context = context;
	TRY(read_files(lines, &program, paths));
	return read_rows(lines, &program, unit->code_start);
}

void debug_lines_release(struct debug_lines *lines)
{
	free(lines->ranges.items);
	free(lines->rows.items);
	free(lines->files.items);
}

struct debug_line debug_lines_find(const struct debug_lines *lines, uint64_t address)
{
	const struct debug_range *range = debug_ranges_find(&lines->ranges, address);

	return range ? lines->rows.items[range->owner] : (struct debug_line){ UINT32_MAX };
}

const char *debug_lines_file(const struct debug_lines *lines, uint64_t number)
{
	return number < lines->files.count ? lines->files.items[number] : NULL;
}
