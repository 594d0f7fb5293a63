#include "perf/list.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#include "base/json.h"
#include "base/text.h"
#include "perf/open.h"
#include "perf/pmu.h"
#include "perf/tables.h"

enum {
	NAME_COLUMNS = 40
};

/* Asks the kernel. If it will not say, since this user may open nothing, the event stays. */
static bool is_countable(const char *sysfs, const char *name)
{
	SCOPED(event_list) list = { .sysfs = sysfs };

	if (!error_absent(event_list_parse(&list, name)))
		return false;
	ARRAY_EACH(encoding, &list.items[0].encodings) {
		encoding->attr.disabled = encoding->attr.exclude_kernel =
			encoding->attr.exclude_hv = true;
		encoding->attr.exclude_guest = true;
		encoding->attr.precise_ip = 0;

		AUTO_CLOSE int fd =
			perf_try_open(&encoding->attr, &(struct perf_place){ 0, -1, -1, -1 });

		if (fd >= 0 || errno == EACCES || errno == EPERM)
			return true;
	}
	return false;
}

static struct error *gather_machine(const struct list_options *options, struct glossary *glossary)
{
	SCOPED(pmus) cores = { 0 };
	size_t kept = 0;

	TRY(pmus_load(options->sysfs, true, &cores));
	TRY(glossary_add_generic(glossary));
	ARRAY_EACH(entry, glossary)
		if (strcmp(entry->kind, "software") == 0 ||
		    (cores.count && is_countable(options->sysfs, entry->name)))
			glossary->items[kept++] = *entry;
	glossary->count = kept;
	if (!cores.count)
		notice(options->messages,
		       "this machine has no hardware counters (no PMU); `--pmu list` names the tables of other processors");
	else if (!tables_know_processor())
		notice(options->messages,
		       "libpfm4 does not know this processor; here are the generic events and those in sysfs");
	/* libpfm4 goes by the model, and knows nothing of a hypervisor that hides the counters. */
	if (cores.count || getenv("LIBPFM_FORCE_PMU"))
		error_destroy(tables_add_present(glossary));
	TRY(glossary_add_sysfs(glossary, options->sysfs, NULL));
	return glossary_add_tracepoints(glossary, options->sysfs);
}

static struct error *gather_pmu(const struct list_options *options, const char *name,
				struct glossary *glossary)
{
	if (strcasecmp(name, "list") == 0)
		return tables_add_names(glossary);
	TRY(glossary_add_sysfs(glossary, options->sysfs, name));
	if (!glossary->count)
		TRY(tables_add_named(glossary, name));
	if (glossary->count)
		return NULL;
	TRY(tables_add_names(glossary));

	AUTO_FREE char *nearest = glossary_nearest(glossary, name);

	return error_hint(error_usage("no events are known for a PMU '%s'", name),
			  "%s%s%s`pmcprof list --pmu list` names the tables",
			  nearest ? "did you mean " : "", nearest ?: "", nearest ? "? " : "");
}

static bool name_matches(const char *pattern, const char *name)
{
	return name && (strpbrk(pattern, "*?[") ? fnmatch(pattern, name, FNM_CASEFOLD) == 0
						: !!strcasestr(name, pattern));
}

static bool entry_matches(const char *pattern, const struct glossary_entry *entry)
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

static void print_text(const struct glossary *glossary, FILE *stream)
{
	ARRAY_EACH(entry, glossary) {
		bool is_first = entry == glossary->items;

		if (is_first || strcmp(entry->kind, entry[-1].kind) != 0 ||
		    strcmp(entry->pmu, entry[-1].pmu) != 0)
			fprintf(stream, "%s%s%s%s:\n", is_first ? "" : "\n", entry->kind,
				*entry->pmu ? " " : "", entry->pmu);

		size_t used = fprintf(stream, "  ");

		used += text_write(stream, entry->name, "");
		if (entry->alias)
			used += fprintf(stream, " (%s)", entry->alias);
		print_described(stream, used, entry->description);
		for (const struct glossary_mask *mask = entry->masks;
		     mask && mask < entry->masks + entry->mask_count; mask++)
			print_described(stream,
					fprintf(stream, "    :%s%s", mask->name,
						mask->is_default ? " (default)" : ""),
					mask->description);
	}
}

static struct error *add_json_entry(json_t *list, const struct glossary_entry *entry)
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

static struct error *print_json(const struct glossary *glossary, FILE *stream)
{
	json_auto_t *list = json_array();

	ARRAY_EACH(entry, glossary)
		TRY(add_json_entry(list, entry));
	return json_write_line(json_pack("{sO}", "events", list), stream);
}

struct error *list_write(const struct list_options *options, FILE *stream)
{
	SCOPED(glossary) glossary = { 0 };
	AUTO_FREE char *pattern = strdup(options->pattern ?: "");
	AUTO_FREE char *pmu = strdup(options->pmu ?: "");
	size_t kept = 0;

	TRY_ALLOC(pattern && pmu);
	TRY(options->pmu ? gather_pmu(options, trim_in_place(pmu), &glossary)
			 : gather_machine(options, &glossary));

	const char *wanted = trim_in_place(pattern);

	ARRAY_EACH(entry, &glossary)
		if (entry_matches(wanted, entry))
			glossary.items[kept++] = *entry;
	if (!kept) {
		AUTO_FREE char *nearest = glossary_nearest(&glossary, wanted);

		notice(options->messages, "no event matches '%s'%s%s", wanted,
		       nearest ? "; near it: " : "", nearest ?: "");
	}
	glossary.count = kept;
	if (options->is_json)
		return print_json(&glossary, stream);
	print_text(&glossary, stream);
	return NULL;
}
