#include "perf/list.h"

#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#include "base/json.h"
#include "base/text.h"
#include "perf/encode.h"
#include "perf/libpfm.h"
#include "perf/pmu.h"

enum {
	NAME_COLUMNS = 40
};

static struct error *gather_machine(const struct list_options *options, struct event_list *probe,
				    struct known_events *known)
{
	SCOPED(pmus) cores = { 0 };
	size_t kept = 0;

	TRY(pmus_load(options->sysfs, true, &cores));
	TRY(known_events_add_generic(known));
	ARRAY_EACH(entry, known)
		if (strcmp(entry->kind, "software") == 0 ||
		    (cores.count && event_is_countable(probe, entry->name)))
			known->items[kept++] = *entry;
	known->count = kept;
	if (!cores.count)
		notice(options->messages,
		       "this machine has no hardware counters (no PMU); `--pmu list` names the tables of other processors");
	else if (!event_list_tables_path(probe) && !libpfm_knows_processor())
		notice(options->messages,
		       "libpfm4 does not know this processor; --event-tables reads its vendor's JSON tables");
	TRY(known_events_add_table(known, probe->table, NULL));
	/* libpfm4 goes by CPUID, so it has a table even where a hypervisor hides the PMU. */
	if (cores.count || getenv("LIBPFM_FORCE_PMU"))
		error_destroy(libpfm_add_present(known));
	TRY(known_events_add_sysfs(known, options->sysfs, NULL));
	return known_events_add_tracepoints(known, options->sysfs);
}

static struct error *gather_pmu(const struct list_options *options, const struct event_table *table,
				const char *name, struct known_events *known)
{
	if (strcasecmp(name, "list") == 0)
		return libpfm_add_names(known);
	TRY(known_events_add_table(known, table, name));
	TRY(known_events_add_sysfs(known, options->sysfs, name));
	if (!known->count)
		TRY(libpfm_add_named(known, name));
	if (known->count)
		return NULL;
	TRY(libpfm_add_names(known));

	AUTO_FREE char *nearest = known_events_nearest(known, name);

	return error_hint(error_usage("no events are known for a PMU '%s'", name),
			  "%s%s%s`pmcprof list --pmu list` names the tables",
			  nearest ? "did you mean " : "", nearest ?: "", nearest ? "? " : "");
}

static bool name_matches(const char *pattern, const char *name)
{
	return name && (strpbrk(pattern, "*?[") ? fnmatch(pattern, name, FNM_CASEFOLD) == 0
						: !!strcasestr(name, pattern));
}

static bool entry_matches(const char *pattern, const struct known_event *entry)
{
	char masked[EVENT_LONGEST_NAME + 1];

	if (name_matches(pattern, entry->name) || name_matches(pattern, entry->alias) ||
	    strcasecmp(pattern, entry->kind) == 0 || strcasestr(entry->description, pattern))
		return true;
	for (size_t i = 0; i < entry->mask_count; i++) {
		snprintf(masked, sizeof(masked), "%s%c%s", entry->name,
			 strchr(pattern, '.') ? '.' : ':', entry->masks[i].name);
		if (name_matches(pattern, masked))
			return true;
	}
	return false;
}

static void print_described(FILE *stream, size_t used, const char *description)
{
	if (*description)
		fprintf(stream, "%*s", (int)(used + 2 < NAME_COLUMNS ? NAME_COLUMNS - used : 2),
			"");
	text_write(stream, description, "");
	fputc('\n', stream);
}

static void print_text(const struct known_events *known, FILE *stream)
{
	ARRAY_EACH(entry, known) {
		bool is_first = entry == known->items;

		if (is_first || strcmp(entry->kind, entry[-1].kind) != 0 ||
		    strcmp(entry->pmu, entry[-1].pmu) != 0)
			fprintf(stream, "%s%s%s%s:\n", is_first ? "" : "\n", entry->kind,
				*entry->pmu ? " " : "", entry->pmu);

		size_t used = fprintf(stream, "  ");

		used += text_write(stream, entry->name, "");
		if (entry->alias)
			used += fprintf(stream, " (%s)", entry->alias);
		print_described(stream, used, entry->description);
		for (const struct unit_mask *mask = entry->masks;
		     mask && mask < entry->masks + entry->mask_count; mask++)
			print_described(stream,
					fprintf(stream, "    :%s%s", mask->name,
						mask->is_default ? " (default)" : ""),
					mask->description);
	}
}

static struct error *add_json_entry(json_t *list, const struct known_event *entry)
{
	json_t *object = json_pack("{sossso}", "name", json_text(entry->name), "kind", entry->kind,
				   "description", json_text(entry->description));

	TRY(json_append(list, object));
	if (entry->alias)
		TRY(json_set(object, "alias", json_string(entry->alias)));
	if (*entry->pmu)
		TRY(json_set(object, "pmu", json_text(entry->pmu)));

	json_t *masks = json_array();

	TRY(json_set(object, "masks", masks));
	for (size_t i = 0; i < entry->mask_count; i++)
		TRY(json_append(masks,
				json_pack("{sososb}", "name", json_text(entry->masks[i].name),
					  "description", json_text(entry->masks[i].description),
					  "default", entry->masks[i].is_default)));
	return NULL;
}

static struct error *print_json(const struct known_events *known, FILE *stream)
{
	json_auto_t *list = json_array();

	ARRAY_EACH(entry, known)
		TRY(add_json_entry(list, entry));
	return json_write_line(json_pack("{sO}", "events", list), stream);
}

struct error *list_write(const struct list_options *options, FILE *stream)
{
	SCOPED(known_events) known = { 0 };
	SCOPED(event_list) probe = { .sysfs = options->sysfs, .tables = options->tables };
	AUTO_FREE char *pattern = strdup(options->pattern ?: "");
	AUTO_FREE char *pmu = strdup(options->pmu ?: "");
	size_t kept = 0;

	TRY_ALLOC(pattern && pmu);
	TRY(event_list_load_table(&probe));
	TRY(options->pmu ? gather_pmu(options, probe.table, trim_in_place(pmu), &known)
			 : gather_machine(options, &probe, &known));

	const char *wanted = trim_in_place(pattern);

	ARRAY_EACH(entry, &known)
		if (entry_matches(wanted, entry))
			known.items[kept++] = *entry;
	if (!kept) {
		AUTO_FREE char *nearest = known_events_nearest(&known, wanted);

		notice(options->messages, "no event matches '%s'%s%s", wanted,
		       nearest ? "; near it: " : "", nearest ?: "");
	}
	known.count = kept;
	if (options->is_json)
		return print_json(&known, stream);
	print_text(&known, stream);
	return NULL;
}
