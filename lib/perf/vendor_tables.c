#include "perf/vendor_tables.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/file.h"
#include "perf/mapfile.h"
#include "perf/vendor_json.h"

enum {
	LARGEST_FILE_BYTES = 32 << 20
};

#define WHAT_TO_NAME                                                                               \
	"name a copy of intel/perfmon or of perf's pmu-events, the folder of Arm's JSON file for " \
	"this core, or one JSON file"

static struct error *read_table_file(const char *path, struct buffer *text)
{
	struct stat status;

	if (stat(path, &status) != 0)
		return error_hint(error_system(errno, "cannot read the event table %s", path),
				  WHAT_TO_NAME);
	if (!S_ISREG(status.st_mode) || status.st_size > LARGEST_FILE_BYTES)
		return error_hint(error_create("%s is not an event table", path),
				  "a table is a regular file of at most %s",
				  text_size(LARGEST_FILE_BYTES).text);
	return file_read(text, "%s", path);
}

/* What reading one processor's files needs. */
struct table_search {
	struct vendor_file file;
	struct arena *paths;
};

static struct error *add_file(struct event_table *table, struct table_search search,
			      const char *path)
{
	SCOPED(buffer) text = { 0 };

	TRY(read_table_file(path, &text));
	TRY_ALLOC(search.file.path = arena_strdup(search.paths, path));
	return vendor_json_parse(&search.file, (char *)text.bytes, text.size, table);
}

/* A file, or each JSON file in a folder. */
static struct error *add_path(struct event_table *table, struct table_search search,
			      const char *path)
{
	SCOPED(sysfs_names) names = { 0 };
	struct stat status;

	if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
		return add_file(table, search, path);
	TRY(sysfs_list(&names, "%s", path));
	ARRAY_EACH(name, &names) {
		AUTO_FREE char *inner = NULL;

		if (strcasecmp(strrchr(*name, '.') ?: "", ".json") != 0)
			continue;
		TRY_ALLOC(inner = text_format("%s/%s", path, *name));
		TRY(add_file(table, search, inner));
	}
	return NULL;
}

static struct error *add_mapped(struct event_table *table, struct table_search search,
				const char *folder, const char *mapfile)
{
	AUTO_ARRAY struct mapfile_rows rows = { 0 };
	SCOPED(event_table) standard = { 0 };
	SCOPED(buffer) text = { 0 };
	const char *usual_core = search.file.core;
	size_t count_before = table->count;

	TRY(read_table_file(mapfile, &text));
	if (text.bytes && strlen((char *)text.bytes) != text.size)
		return error_hint(error_create("%s:1: not text in UTF-8", mapfile),
				  "save it as UTF-8, or fetch it again");
	TRY(mapfile_parse(mapfile, (char *)text.bytes, search.file.id, &rows));
	/* perf keeps the events of Arm's architecture beside the mapfile. */
	if (search.file.id->midr && rows.count)
		TRY(add_path(&standard, search, folder));
	vendor_json_sort(&standard);
	search.file.standard = &standard;
	search.file.is_core_unknown = false;
	ARRAY_EACH(row, &rows) {
		AUTO_FREE char *path = NULL;

		TRY_ALLOC(path = text_format("%s/%s", folder, row->path + (*row->path == '/')));
		search.file.core = row->core ?: usual_core;
		/* People copy the file of the cores, and leave out those of the uncore. */
		if (access(path, F_OK) != 0 && table->count > count_before && !row->core)
			continue;

		struct error *error = add_path(table, search, path);

		TRY(error && error->code == ENOENT
			    ? error_context(error, "%s:%u", mapfile, row->line)
			    : error);
	}
	return NULL;
}

static struct error *add_for_core(struct event_table *table, struct table_search search,
				  const char *path)
{
	const char *architecture = search.file.id->midr ? "arm64" : "x86";
	const char *const parents[] = { NULL, "", "arch/" };
	char folder[PATH_MAX], mapfile[PATH_MAX + 16];

	for (size_t i = 0; i < COUNT_OF(parents); i++) {
		snprintf(folder, sizeof(folder), parents[i] ? "%s/%s%s" : "%s", path, parents[i],
			 architecture);
		snprintf(mapfile, sizeof(mapfile), "%s/mapfile.csv", folder);
		if (access(mapfile, F_OK) == 0)
			return add_mapped(table, search, folder, mapfile);
	}
	/* Intel's folder of one model. */
	snprintf(folder, sizeof(folder), "%s/events", path);
	return add_path(table, search, access(folder, F_OK) == 0 ? folder : path);
}

/* A hybrid model with only one kind of core enabled has a single PMU, called "cpu". */
static void keep_one_kind(struct event_table *table, const struct cpu_id *id)
{
	const unsigned alder_lake_n = 0xbe;
	const char *present = id->model == alder_lake_n ? "cpu_atom" : "cpu_core";
	size_t kept = 0;

	ARRAY_EACH(entry, table) {
		if (strcmp(entry->pmu, present) == 0)
			entry->pmu = "cpu";
		if (!text_starts_with(entry->pmu, "cpu_"))
			table->items[kept++] = *entry;
	}
	table->count = kept;
}

struct error *vendor_tables_add(struct event_table *table, const char *path, const char *sysfs,
				const struct pmus *cores)
{
	struct cpu_id id = cpu_id_read(sysfs, NULL);
	struct table_search search = { { .id = &id, .core = "cpu" }, &table->arena };

	/* On Arm each kind of core has an id of its own; on x86 they share the model's. */
	if (id.midr && cores->count) {
		ARRAY_EACH(core, cores) {
			id = cpu_id_read(sysfs, core);
			search.file.core = core->name;
			TRY(add_for_core(table, search, path));
		}
	} else {
		search.file.is_core_unknown = cores->count > 1;
		TRY(add_for_core(table, search, path));
		if (cores->count == 1 && strcmp(cores->items[0].name, "cpu") == 0)
			keep_one_kind(table, &id);
	}
	if (!table->count)
		return error_hint(error_create("%s has no events for this processor (%s)", path,
					       cpu_id_text(&id).text),
				  WHAT_TO_NAME);
	return NULL;
}
