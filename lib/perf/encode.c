#include "perf/encode.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/text.h"
#include "perf/generic.h"
#include "perf/pmu.h"
#include "perf/tables.h"
#include "perf/tracepoint.h"

#define MODIFIER_LETTERS "uUkKhpPHGD"

enum {
	MOST_PRECISE = 3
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

/* An event of the cores is opened on each kind of core. */
static struct error *encode_on_cores(const char *sysfs, struct perf_event_attr attr,
				     const char *arm_name, struct event *event)
{
	SCOPED(pmus) cores = { 0 };

	TRY(pmus_load(sysfs, true, &cores));
	if (!cores.count)
		return pmu_add_encoding(NULL, &attr, event);
	ARRAY_EACH(core, &cores) {
		struct perf_event_attr own = attr;

		if (cores.count == 1)
			return pmu_add_encoding(NULL, &own, event);
		/* Before Linux 6.6, a generic event cannot name one of Arm's PMUs. */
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

static struct error *unknown_event(const char *sysfs, const char *name, const char *bare)
{
	SCOPED(glossary) known = { 0 };

	TRY(glossary_add_generic(&known));
	TRY(glossary_add_sysfs(&known, sysfs, NULL));
	if (strchr(bare, ':'))
		TRY(glossary_add_tracepoints(&known, sysfs));
	error_destroy(tables_add_present(&known));

	const char *table_end = strstr(bare, "::");
	AUTO_FREE char *nearest = glossary_nearest(&known, table_end ? table_end + 2 : bare);
	struct error *error = error_usage("unknown event '%s'", name);

	if (nearest)
		return error_hint(error, "did you mean %s? `pmcprof list` shows them all", nearest);
	if (table_end)
		return error_hint(error, "that table must be this processor's: see `pmcprof list`");
	if (strchr(bare, ':') && !strpbrk(bare, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") &&
	    !tracepoints_are_visible(sysfs))
		return error_hint(
			error,
			"a tracepoint needs root, and tracefs: mount -t tracefs none /sys/kernel/tracing");
	if (!tables_know_processor())
		return error_hint(
			error,
			"libpfm4 does not know this processor; `pmcprof list` shows the generic events and those in sysfs");
	return error_hint(error, "`pmcprof list` shows what this machine can count");
}

/* Encodes terms on each PMU called pmu_name; without a name, on each that has such an event. */
static struct error *encode_in_sysfs(const char *sysfs, const char *pmu_name, const char *terms,
				     struct event *event)
{
	SCOPED(pmus) pmus = { 0 };

	TRY(pmus_load(sysfs, false, &pmus));
	ARRAY_EACH(pmu, &pmus)
		if (pmu_name ? pmu_is_called(pmu, pmu_name) : pmu_has_event(pmu, terms))
			TRY(pmu_encode(pmu, terms, event));
	return NULL;
}

/* pmu/terms/modifiers, or a generic event with terms: cycles/period=100000/. */
static struct error *encode_slashed(const char *sysfs, const char *name, char *rest,
				    struct event *event)
{
	const char *pmu_name = trim_in_place(strsep(&rest, "/"));
	const char *terms = strsep(&rest, "/");
	struct generic_event generic;

	if (!rest)
		return error_hint(error_usage("'%s' lacks its closing /", name),
				  "write it like cpu/event=0x3c,umask=0/");
	if (generic_find(pmu_name, &generic)) {
		TRY(encode_generic(sysfs, &generic, event));
		TRY(pmu_set_common_terms(terms, event));
	} else {
		TRY(error_context(encode_in_sysfs(sysfs, pmu_name, terms, event), "event '%s'",
				  name));
	}
	if (!event->encodings.count)
		return error_hint(
			error_usage("event '%s': this machine has no PMU '%s'", name, pmu_name),
			"its PMUs are the folders in /sys/bus/event_source/devices");
	rest = trim_in_place(rest + (*rest == ':'));
	if (!*rest)
		return NULL;
	if (event->name)
		return event_modify(event, rest);
	TRY(check_modifiers(rest));
	return apply_modifiers(event, rest);
}

static struct error *encode_from_tables(const char *sysfs, const char *name, struct event *event)
{
	SCOPED(pmus) cores = { 0 };
	const struct pmu *owner = NULL;
	struct perf_event_attr attr;

	TRY(tables_encode(name, &attr));
	TRY(pmus_load(sysfs, true, &cores));
	/* A table describes one kind of core; its codes mean other things on another. */
	ARRAY_EACH(core, &cores)
		if (cores.count > 1 && core->type == attr.type)
			owner = core;
	event->has_named_levels = attr.exclude_user || attr.exclude_kernel;
	return pmu_add_encoding(owner, &attr, event);
}

/* Leaves event without encodings if the name is of none of the kinds that need no table. */
static struct error *encode_without_tables(const char *sysfs, const char *bare, struct event *event)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_RAW };
	struct generic_event generic;
	int64_t id;

	if (generic_find(bare, &generic))
		return encode_generic(sysfs, &generic, event);
	if (pmu_parse_raw(bare, &attr.config))
		return encode_on_cores(sysfs, attr, NULL, event);
	TRY(tracepoint_find(sysfs, bare, &id));
	if (id < 0)
		return encode_in_sysfs(sysfs, NULL, bare, event);
	/* These two kinds fire with the registers of user space. */
	event->needs_kernel =
		strncasecmp(bare, "syscalls:", 9) != 0 && strncasecmp(bare, "probe_", 6) != 0;
	attr = (struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT, .config = id };
	return pmu_add_encoding(NULL, &attr, event);
}

static struct error *explain_refusal(const char *sysfs, const char *name, char *bare,
				     struct error *refusal)
{
	AUTO(error) *owned = refusal;
	AUTO(error) *unknown = NULL;
	struct generic_event generic;

	if (owned->code == ENOENT)
		return unknown_event(sysfs, name, bare);
	if (!owned->is_usage)
		return error_context(TAKE(owned), "event '%s'", name);
	unknown = unknown_event(sysfs, name, bare);

	char *suffix = bare;

	if (!strstr(bare, "::"))
		strsep(&suffix, ":.");
	if (suffix && generic_find(bare, &generic))
		return error_context(check_modifiers(suffix) ?: TAKE(owned), "event '%s'", name);
	if (suffix && unknown->hint && text_starts_with(unknown->hint, "did"))
		return error_hint(TAKE(owned), "%s", unknown->hint);
	return error_hint(TAKE(owned), "`pmcprof list %s` shows its unit masks", bare);
}

static struct error *encode_plain(const char *sysfs, const char *name, char *bare,
				  struct event *event)
{
	char *letters = strrchr(bare, ':');

	if (letters && are_modifiers(letters + 1))
		*letters++ = 0;
	else
		letters = NULL;
	TRY(encode_without_tables(sysfs, bare, event));
	if (!event->encodings.count) {
		/* What looks like modifiers may be a unit mask, so libpfm4 sees the whole name
		 * first. */
		if (letters && error_absent(encode_from_tables(sysfs, name, event)))
			return NULL;

		struct error *refusal = encode_from_tables(sysfs, bare, event);

		if (refusal)
			return explain_refusal(sysfs, name, bare, refusal);
	}
	if (!event->name)
		TRY_ALLOC(event->name = strdup(bare));
	return letters ? event_modify(event, letters) : NULL;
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

struct error *event_encode(const char *sysfs, const char *name, struct event *event)
{
	AUTO_FREE char *copy = NULL;

	TRY_ALLOC(copy = strdup(name));
	TRY(strchr(name, '/') ? encode_slashed(sysfs, name, copy, event)
			      : encode_plain(sysfs, name, copy, event));
	if (!event->name)
		TRY_ALLOC(event->name = strdup(name));
	classify_software(event);
	return NULL;
}
