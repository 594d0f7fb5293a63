#include "perf/encode.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "perf/aliases.h"
#include "perf/builtin_table.h"
#include "perf/generic.h"
#include "perf/libpfm.h"
#include "perf/pmu.h"
#include "perf/syscall.h"
#include "perf/tracepoint.h"
#include "perf/vendor_tables.h"

#define MODIFIER_LETTERS "uUkKhpPHGD"

enum {
	MOST_PRECISE = 3,
	ARM_FIRST_OWN_EVENT = 0xc0, /* those before it mean the same on every core */
};

static bool are_modifiers(const char *text)
{
	return *text && !text[strspn(text, MODIFIER_LETTERS)];
}

static struct error *check_modifiers(const char *letters)
{
	if (are_modifiers(letters))
		return NULL;
	return error_hint(error_usage("unknown modifier '%s'", letters),
			  "u is user space, k the kernel, and p, pp or ppp precise sampling");
}

static struct error *apply_modifiers(struct event *event, const char *letters)
{
	bool names_levels = strpbrk(letters, "uUkKh");
	unsigned precision = 0;

	for (const char *letter = letters; *letter; letter++)
		precision += *letter == 'p' || *letter == 'P';
	if (precision > MOST_PRECISE)
		return error_hint(error_usage("too many p in ':%s'", letters), "the most is :ppp");
	if (precision)
		event->wants_best_precision = precision == 1 && strchr(letters, 'P');
	ARRAY_EACH(encoding, &event->encodings) {
		struct perf_event_attr *attr = &encoding->attr;

		if (names_levels && !event->has_named_levels)
			attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = true;
		attr->exclude_user &= !strpbrk(letters, "uU");
		attr->exclude_kernel &= !strpbrk(letters, "kK");
		attr->exclude_hv &= !strchr(letters, 'h');
		if (strpbrk(letters, "HG")) {
			attr->exclude_host = !strchr(letters, 'H');
			attr->exclude_guest = !strchr(letters, 'G');
		}
		attr->pinned |= !!strchr(letters, 'D');
		if (precision)
			attr->precise_ip = event->wants_best_precision ? MOST_PRECISE : precision;
	}
	event->has_named_levels |= names_levels;
	return NULL;
}

struct error *event_modify(struct event *event, const char *letters)
{
	const char *colon = strrchr(event->name, ':');
	char *name;

	TRY(check_modifiers(letters));
	TRY(apply_modifiers(event, letters));
	TRY_ALLOC(name = text_format("%s%s%s", event->name,
				     colon && are_modifiers(colon + 1) ? "" : ":", letters));
	free(event->name);
	event->name = name;
	return NULL;
}

const char *event_list_tables_path(const struct event_list *list)
{
	const char *path = list->tables ?: getenv("PMCPROF_EVENT_TABLES");

	return path && *path ? path : NULL;
}

static struct error *fill_table(const struct event_list *list, struct event_table *table)
{
	const char *path = event_list_tables_path(list);
	SCOPED(pmus) cores = { 0 };

	TRY(pmus_load(list->sysfs, true, &cores));
	if (path)
		TRY(error_context(vendor_tables_add(table, path, list->sysfs, &cores),
				  list->tables ? "--event-tables" : "PMCPROF_EVENT_TABLES"));
	ARRAY_EACH(core, &cores)
		TRY(builtin_table_add(table, list->sysfs, core));
	return NULL;
}

struct error *event_list_load_table(struct event_list *list)
{
	SCOPED(event_table) table = { 0 };

	if (list->table)
		return NULL;
	TRY(fill_table(list, &table));
	TRY_ALLOC(list->table = malloc(sizeof(table)));
	*list->table = table;
	table = (struct event_table){ 0 };
	return NULL;
}

/* Adds an encoding of a generic or raw event for each kind of core. */
static struct error *encode_on_cores(const char *sysfs, struct perf_event_attr attr,
				     const char *arm_name, struct event *event)
{
	SCOPED(pmus) cores = { 0 };

	TRY(pmus_load(sysfs, true, &cores));
	if (cores.count <= 1)
		return pmu_add_encoding(cores.count ? cores.items : NULL, &attr, event);
	ARRAY_EACH(core, &cores) {
		struct perf_event_attr own = attr;

		/* Before Linux 6.6, Arm's driver lacks PERF_PMU_CAP_EXTENDED_HW_TYPE. */
		if (arm_name && pmu_has_event(core, arm_name)) {
			TRY(pmu_encode(core, arm_name, event));
			continue;
		}
		if (attr.type == PERF_TYPE_RAW)
			own.type = core->type;
		else
			own.config |= (uint64_t)core->type << PERF_PMU_TYPE_SHIFT;
		TRY(pmu_add_encoding(core, &own, event));
	}
	return NULL;
}

static struct error *encode_generic(const char *sysfs, const struct generic_event *generic,
				    struct event *event)
{
	struct perf_event_attr attr = { .type = generic->type, .config = generic->config };

	TRY_ALLOC(event->name = strdup(generic->name));
	if (attr.type == PERF_TYPE_SOFTWARE)
		return pmu_add_encoding(NULL, &attr, event);
	return encode_on_cores(sysfs, attr, generic->arm_name, event);
}

/* RAPL and uncore drivers count a whole package, on whichever of its CPUs they are opened. */
static struct error *encode_on_uncore(const struct pmus *pmus, const struct pmu *first,
				      bool takes_all_units, struct perf_event_attr attr,
				      struct event *event)
{
	/* PERF_PMU_CAP_NO_EXCLUDE refuses these, which libpfm4 may set by default. */
	attr.exclude_hv = attr.exclude_guest = attr.exclude_host = false;
	ARRAY_EACH(pmu, pmus) {
		attr.type = pmu->type;
		if (pmu == first || (takes_all_units && pmus_are_siblings(pmu, first)))
			TRY(pmu_add_encoding(pmu, &attr, event));
	}
	return pmu_find_scale(first, &attr, event);
}

static struct error *encode_with_libpfm(const char *sysfs, const char *name, struct event *event)
{
	SCOPED(pmus) pmus = { 0 };
	struct perf_event_attr attr;
	bool is_architectural;

	TRY(libpfm_encode(name, &attr, &is_architectural));
	TRY(pmus_load(sysfs, false, &pmus));
	event->has_named_levels = attr.exclude_user || attr.exclude_kernel;

	const struct pmu *owner = pmus_find(&pmus, attr.type);

	if (attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE || is_architectural)
		return encode_on_cores(sysfs, attr, NULL, event);
	if (owner && !owner->is_core && owner->cpus.count)
		return encode_on_uncore(&pmus, owner, !strstr(name, "::"), attr, event);
	if (owner || attr.type != PERF_TYPE_RAW)
		return pmu_add_encoding(owner, &attr, event);
	/* On Arm no PMU has the raw type, and libpfm4 goes by the first CPU. */
	ARRAY_EACH(core, &pmus)
		if (core->is_core && attr.config >= ARM_FIRST_OWN_EVENT &&
		    id_list_contains(&core->cpus, 0)) {
			attr.type = core->type;
			return pmu_add_encoding(core, &attr, event);
		}
	return encode_on_cores(sysfs, attr, NULL, event);
}

/* Leaves event without encodings if the name is not known without libpfm4. */
static struct error *encode_without_libpfm(struct event_list *list, const char *bare,
					   struct event *event)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_RAW };
	SCOPED(pmus) pmus = { 0 };
	struct generic_event generic;
	int64_t id;

	if (generic_find(bare, &generic))
		return encode_generic(list->sysfs, &generic, event);
	if (pmu_parse_raw(bare, &attr.config))
		return encode_on_cores(list->sysfs, attr, NULL, event);
	TRY(tracepoint_find(list->sysfs, bare, &id));
	if (id >= 0) {
		/* System calls and uprobes fire with the registers of user space. */
		event->needs_kernel = strncasecmp(bare, "syscalls:", 9) != 0 &&
				      strncasecmp(bare, "probe_", 6) != 0;
		attr = (struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT, .config = id };
		return pmu_add_encoding(NULL, &attr, event);
	}
	TRY(pmus_load(list->sysfs, false, &pmus));
	ARRAY_EACH(pmu, &pmus)
		if (pmu_has_event(pmu, bare))
			TRY(pmu_encode(pmu, bare, event));
	/* A table may have the name for a kind of core whose sysfs folder does not. */
	if (event->encodings.count && (!event->encodings.items[0].is_core ||
				       event->encodings.count == pmus_core_count(&pmus)))
		return NULL;
	TRY(event_list_load_table(list));
	return event_table_encode(list->table, &pmus, bare, event);
}

bool event_is_countable(struct event_list *list, const char *name)
{
	SCOPED(event) probe = { 0 };

	if (!error_absent(encode_without_libpfm(list, name, &probe)) ||
	    (!probe.encodings.count &&
	     !error_absent(encode_with_libpfm(list->sysfs, name, &probe))))
		return false;
	ARRAY_EACH(encoding, &probe.encodings)
		if (list->sysfs || !perf_driver_lacks(&encoding->attr))
			return true;
	return false;
}

struct error *event_resolve_alias(struct event_list *list, const char **name)
{
	const struct event_alias *alias = event_alias_find(*name);
	struct generic_event generic;

	if (!alias)
		return NULL;
	*name = alias->meanings[0];
	if (!alias->meanings[1] && generic_find(*name, &generic))
		return NULL;
	TRY(event_list_load_table(list));
	for (size_t i = 0; i < ALIAS_MOST_MEANINGS && (*name = alias->meanings[i]); i++)
		if (event_is_countable(list, *name))
			return NULL;
	/* Opening a generic event that the machine lacks gives the better error. */
	for (size_t i = 0; i < ALIAS_MOST_MEANINGS && (*name = alias->meanings[i]); i++)
		if (generic_find(*name, &generic))
			return NULL;
	return error_hint(error_usage("this machine has no event for '%s'", alias->name),
			  "`pmcprof list` shows what it can count");
}

/* Whether --event-tables is the likely cure for a name that is not found. */
static bool needs_tables(const struct event_list *list)
{
	return !event_list_tables_path(list) && !libpfm_knows_processor();
}

static struct error *unknown_event(const struct event_list *list, const char *name,
				   const char *bare)
{
	SCOPED(known_events) known = { 0 };

	TRY(known_events_add_generic(&known));
	TRY(known_events_add_sysfs(&known, list->sysfs, NULL));
	TRY(known_events_add_table(&known, list->table, NULL));
	if (strchr(bare, ':'))
		TRY(known_events_add_tracepoints(&known, list->sysfs));
	error_destroy(libpfm_add_present(&known));

	const char *table_end = strstr(bare, "::");
	AUTO_FREE char *nearest = known_events_nearest(&known, table_end ? table_end + 2 : bare);
	struct error *error = error_usage("unknown event '%s'", name);
	const char *cure =
		needs_tables(list)
			? "libpfm4 does not know this processor: --event-tables DIR reads its vendor's JSON tables, and `pmcprof list` shows the names"
		: event_list_tables_path(list)
			? "`pmcprof list` shows what this machine can count"
			: "`pmcprof list` shows what this machine can count; --event-tables DIR adds a vendor's JSON tables";

	if (nearest)
		return error_hint(error, "did you mean %s? %s", nearest, cure);
	if (table_end)
		return error_hint(error, "that table must be this processor's: see `pmcprof list`");
	if (strchr(bare, ':') && !strpbrk(bare, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") &&
	    !tracepoints_are_visible(list->sysfs))
		return error_hint(
			error,
			"a tracepoint needs root, and tracefs: mount -t tracefs none /sys/kernel/tracing");
	return error_hint(error, "%s", cure);
}

/* Takes libpfm4's refusal. */
static struct error *explain_refusal(const struct event_list *list, const char *name, char *bare,
				     struct error *refusal)
{
	AUTO(error) *owned = refusal;
	AUTO(error) *unknown = NULL;
	struct generic_event generic;

	if (owned->code == ENOENT)
		return unknown_event(list, name, bare);
	if (!owned->is_usage)
		return error_context(TAKE(owned), "event '%s'", name);
	unknown = unknown_event(list, name, bare);

	char *suffix = bare;

	if (!strstr(bare, "::"))
		strsep(&suffix, ":.");
	if (suffix && generic_find(bare, &generic))
		return error_context(check_modifiers(suffix) ?: TAKE(owned), "event '%s'", name);
	if (suffix && unknown->hint && text_starts_with(unknown->hint, "did"))
		return error_hint(TAKE(owned), "%s", unknown->hint);
	return error_hint(TAKE(owned), "`pmcprof list %s` shows its unit masks%s", bare,
			  event_list_tables_path(list)
				  ? ""
				  : "; --event-tables DIR adds a vendor's JSON tables");
}

static struct error *set_name(struct event *event, const char *name)
{
	free(event->name);
	TRY_ALLOC(event->name = strdup(name));
	return NULL;
}

/* NAME or NAME:MODIFIERS. */
static struct error *encode_plain(struct event_list *list, const char *name, struct event *event)
{
	AUTO_FREE char *bare = NULL;

	TRY_ALLOC(bare = strdup(name));

	char *letters = strrchr(bare, ':');
	const char *meant = bare;

	if (letters && are_modifiers(letters + 1))
		*letters++ = 0;
	else
		letters = NULL;
	TRY(event_resolve_alias(list, &meant));
	TRY(encode_without_libpfm(list, meant, event));
	if (!event->encodings.count) {
		/*
		 * What looks like modifiers may be a unit mask, so the whole name is tried first.
		 */
		if (letters && meant == bare &&
		    error_absent(encode_with_libpfm(list->sysfs, name, event)))
			return set_name(event, name);

		struct error *refusal = encode_with_libpfm(list->sysfs, meant, event);

		if (refusal)
			return explain_refusal(list, name, bare, refusal);
	}
	if (!event->name || meant != bare)
		TRY(set_name(event, bare));
	return letters ? event_modify(event, letters) : NULL;
}

/* PMU/NAME,TERMS/, where NAME is not one of the PMU's own: cpu_core/cycles/. */
static struct error *encode_name_on_pmu(struct event_list *list, const struct pmus *pmus,
					const char *pmu_name, const char *name, struct event *event)
{
	TRY(encode_plain(list, name, event));
	free(TAKE(event->name));
	for (size_t i = event->encodings.count; i-- > 0;) {
		const struct pmu *pmu = pmus_find(pmus, event->encodings.items[i].pmu_type);

		if (!pmu || !pmu_is_called(pmu, pmu_name))
			event_drop_encoding(event, &event->encodings.items[i]);
	}
	if (event->encodings.count)
		return NULL;
	return error_hint(error_usage("%s has no event '%s'", pmu_name, name),
			  "`pmcprof list --pmu %s` shows its events", pmu_name);
}

static struct error *encode_on_pmu(struct event_list *list, const struct pmus *pmus,
				   const struct pmu *first, const char *pmu_name, const char *terms,
				   struct event *event)
{
	size_t length = strcspn(terms, ",=");
	AUTO_FREE char *copy = NULL;

	TRY_ALLOC(copy = strndup(terms, length));

	const char *word = trim_in_place(copy);

	if (*word && terms[length] != '=' && !pmu_has_term(first, word)) {
		TRY(encode_name_on_pmu(list, pmus, pmu_name, word, event));
		return pmus_apply_terms(pmus, terms + length, event);
	}
	ARRAY_EACH(pmu, pmus)
		if (pmu_is_called(pmu, pmu_name))
			TRY(pmu_encode(pmu, terms, event));
	return NULL;
}

/* A generic event has no bits for terms such as cmask, but sysfs has its raw code. */
static struct error *use_raw_codes(const struct pmus *pmus, const char *name, struct event *event)
{
	struct generic_event generic;

	if (!generic_find(name, &generic))
		return NULL;
	ARRAY_EACH(encoding, &event->encodings) {
		const struct pmu *pmu = pmus_find(pmus, encoding->pmu_type);
		const char *names[] = { generic.name, generic.alias, generic.arm_name };
		SCOPED(event) raw = { 0 };

		for (size_t i = 0; encoding->is_core && !raw.encodings.count && i < COUNT_OF(names);
		     i++)
			if (pmu && names[i] && pmu_has_event(pmu, names[i]))
				TRY(pmu_encode(pmu, names[i], &raw));
		if (raw.encodings.count) {
			encoding->attr.type = pmu->type;
			encoding->attr.config = raw.encodings.items[0].attr.config;
		}
	}
	return NULL;
}

/* NAME/TERMS/: cycles/period=100000/ or uops_issued.any/cmask=1,inv/. */
static struct error *encode_name_with_terms(struct event_list *list, const struct pmus *pmus,
					    const char *name, const char *terms,
					    struct event *event)
{
	struct generic_event generic;
	struct error *error = encode_plain(list, name, event);

	if (error && error->is_usage && !strpbrk(name, ".:") && !event_alias_find(name)) {
		error_destroy(error);
		return error_hint(
			error_usage("this machine has no PMU '%s', and no such event", name),
			"its PMUs are the folders in /sys/bus/event_source/devices");
	}
	TRY(error);
	if (generic_find(name, &generic) && error_absent(pmus_apply_terms(pmus, terms, event)))
		return NULL;
	free(TAKE(event->name));
	TRY(event_resolve_alias(list, &name));
	if (error_absent(pmus_apply_terms(pmus, terms, event)))
		return NULL;
	TRY(use_raw_codes(pmus, name, event));
	return pmus_apply_terms(pmus, terms, event);
}

/* PMU/TERMS/MODIFIERS or NAME/TERMS/MODIFIERS. */
static struct error *encode_slashed(struct event_list *list, const char *name, struct event *event)
{
	SCOPED(pmus) pmus = { 0 };
	AUTO_FREE char *copy = NULL;
	const struct pmu *first = NULL;

	TRY_ALLOC(copy = strdup(name));

	char *rest = copy;
	const char *prefix = trim_in_place(strsep(&rest, "/"));
	const char *terms = strsep(&rest, "/");

	if (!rest)
		return error_hint(error_usage("'%s' lacks its closing /", name),
				  "write it like cpu/event=0x3c,umask=0/");
	TRY(pmus_load(list->sysfs, false, &pmus));
	ARRAY_EACH(pmu, &pmus)
		first = !first && *prefix && pmu_is_called(pmu, prefix) ? pmu : first;
	TRY(error_context(first ? encode_on_pmu(list, &pmus, first, prefix, terms, event)
				: encode_name_with_terms(list, &pmus, prefix, terms, event),
			  "event '%s'", name));
	rest = trim_in_place(rest + (*rest == ':'));
	if (*rest && event->name)
		return event_modify(event, rest);
	if (*rest) {
		TRY(check_modifiers(rest));
		TRY(apply_modifiers(event, rest));
	}
	return event->name ? NULL : set_name(event, name);
}

static void classify_software(struct event *event)
{
	const struct perf_event_attr *attr = &event->encodings.items[0].attr;

	if (attr->type != PERF_TYPE_SOFTWARE)
		return;
	event->counts_time =
		attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK;
	event->needs_kernel = attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
			      attr->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
			      attr->config == PERF_COUNT_SW_CGROUP_SWITCHES;
}

struct error *event_list_add(struct event_list *list, const char *name, size_t leader)
{
	if (list->count == EVENT_MOST_IN_LIST)
		return error_hint(error_usage("too many events"), "name at most %d",
				  EVENT_MOST_IN_LIST);
	TRY(ARRAY_PUSH(list, (struct event){ .leader = leader }));

	struct event *event = &list->items[list->count - 1];

	TRY(strchr(name, '/') ? encode_slashed(list, name, event)
			      : encode_plain(list, name, event));
	classify_software(event);
	return NULL;
}
