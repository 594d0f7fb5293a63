#include "perf/pmu.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/text.h"

static struct error *add_pmu(const char *folder, const char *name, bool cores_only,
			     struct pmus *pmus)
{
	SCOPED(buffer) cpus = { 0 };
	/* On a hybrid, and on Arm always, the PMU of each kind of core has a file `cpus`. */
	bool lists_cpus = error_absent(file_read(&cpus, "%s/%s/cpus", folder, name));
	bool is_core = lists_cpus || strcmp(name, "cpu") == 0;

	if (cores_only && !is_core)
		return NULL;

	int64_t type = file_read_number(-1, "%s/%s/type", folder, name);

	if (!is_core)
		lists_cpus = error_absent(file_read(&cpus, "%s/%s/cpumask", folder, name));
	/* An empty list: all the CPUs of this kind are offline. */
	if (type < 0 || (lists_cpus && !isdigit(cpus.bytes[0])))
		return NULL;
	TRY(ARRAY_PUSH(pmus, (struct pmu){ .type = type, .is_core = is_core }));

	struct pmu *pmu = &pmus->items[pmus->count - 1];

	TRY_ALLOC(pmu->path = text_format("%s/%s", folder, name));
	pmu->name = pmu->path + strlen(folder) + 1;
	return lists_cpus ? parse_id_list((char *)cpus.bytes, &pmu->cpus) : NULL;
}

struct error *pmus_load(const char *sysfs, bool cores_only, struct pmus *pmus)
{
	AUTO_FREE char *folder = text_format("%s/bus/event_source/devices", sysfs ?: "/sys");
	SCOPED(sysfs_names) names = { 0 };

	TRY_ALLOC(folder);
	TRY(sysfs_list(&names, "%s", folder));
	ARRAY_EACH(name, &names)
		TRY(add_pmu(folder, *name, cores_only, pmus));

	size_t core_count = pmus_core_count(pmus);

	ARRAY_EACH(pmu, pmus)
		pmu->has_all_cpus = pmu->is_core && core_count == 1;
	return NULL;
}

void pmus_release(struct pmus *pmus)
{
	ARRAY_EACH(pmu, pmus) {
		free(pmu->path);
		free(pmu->cpus.items);
	}
	free(pmus->items);
}

size_t pmus_core_count(const struct pmus *pmus)
{
	size_t count = 0;

	ARRAY_EACH(pmu, pmus)
		count += pmu->is_core;
	return count;
}

const struct pmu *pmus_find(const struct pmus *pmus, uint32_t type)
{
	ARRAY_EACH(pmu, pmus)
		if (pmu->type == type)
			return pmu;
	return NULL;
}

static size_t length_without_number(const char *name)
{
	const char *last = strrchr(name, '_');

	return last && last[1] && !last[1 + strspn(last + 1, "0123456789")] ? (size_t)(last - name)
									    : strlen(name);
}

bool pmus_are_siblings(const struct pmu *a, const struct pmu *b)
{
	size_t length = length_without_number(a->name);

	return length == length_without_number(b->name) && strncmp(a->name, b->name, length) == 0;
}

bool pmu_is_called(const struct pmu *pmu, const char *name)
{
	size_t length = strlen(name);

	if (pmu->is_core && strcasecmp(name, "cpu") == 0)
		return true;
	return strncasecmp(pmu->name, name, length) == 0 &&
	       (!pmu->name[length] || length == length_without_number(pmu->name));
}

struct error *pmu_list_events(const struct pmu *pmu, struct sysfs_names *names)
{
	size_t kept = 0;

	TRY(sysfs_list(names, "%s/events", pmu->path));
	/* NAME.scale, NAME.unit and the like are not events. */
	ARRAY_EACH(name, names) {
		if (strchr(*name, '.'))
			free(*name);
		else
			names->items[kept++] = *name;
	}
	names->count = kept;
	return NULL;
}

bool pmu_has_event(const struct pmu *pmu, const char *name)
{
	SCOPED(sysfs_names) names = { 0 };

	return error_absent(pmu_list_events(pmu, &names)) && sysfs_names_find(&names, name);
}

static bool is_generic_hardware(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

struct error *pmu_add_encoding(const struct pmu *pmu, const struct perf_event_attr *attr,
			       struct event *event)
{
	TRY(ARRAY_PUSH(&event->encodings, (struct event_encoding){ .attr = *attr }));

	struct event_encoding *encoding = &event->encodings.items[event->encodings.count - 1];

	encoding->attr.size = sizeof(*attr);
	encoding->pmu_type = pmu			 ? pmu->type
			     : is_generic_hardware(attr) ? PERF_TYPE_RAW
							 : attr->type;
	encoding->is_core = pmu && pmu->is_core;
	for (size_t i = 0; pmu && !pmu->has_all_cpus && i < pmu->cpus.count; i++)
		TRY(ARRAY_PUSH(&encoding->cpus, pmu->cpus.items[i]));
	return NULL;
}

struct term_parser {
	const struct pmu *pmu;
	struct sysfs_names formats;
	struct sysfs_names events;
	struct perf_event_attr attr;
	struct event *event;
	bool is_in_alias;
};

static __u64 *config_field(struct perf_event_attr *attr, const char *name)
{
	return !strcasecmp(name, "config")    ? &attr->config
	       : !strcasecmp(name, "config1") ? &attr->config1
	       : !strcasecmp(name, "config2") ? &attr->config2
					      : NULL;
}

/* A format such as "config:0-7,32-35" says which bits take the value's, lowest first. */
static struct error *set_format(struct term_parser *parser, const char *term, uint64_t value)
{
	SCOPED(buffer) format = { 0 };
	AUTO_ARRAY struct id_list bits = { 0 };

	TRY(file_read(&format, "%s/format/%s", parser->pmu->path, term));

	char *ranges = (char *)format.bytes;
	__u64 *field = config_field(&parser->attr, strsep(&ranges, ":"));

	if (!field || !ranges || !error_absent(parse_id_list(ranges, &bits)) ||
	    bits.items[bits.count - 1] >= 64)
		return error_hint(
			error_create("the term '%s' has a format that is not known", term),
			"set its bits with config=, config1= or config2=");
	if (bits.count < 64 && value >> bits.count)
		return error_hint(error_usage("%#" PRIx64 " is too large for '%s'", value, term),
				  "the most is %#" PRIx64, (UINT64_C(1) << bits.count) - 1);
	for (size_t i = 0; i < bits.count; i++)
		*field = (*field & ~(1ULL << bits.items[i])) | (value >> i & 1) << bits.items[i];
	return NULL;
}

static struct error *set_terms(struct term_parser *parser, char *terms);

static struct error *set_alias(struct term_parser *parser, const char *name)
{
	struct event *event = parser->event;
	const char *path = parser->pmu->path;
	SCOPED(buffer) text = { 0 };

	if (error_absent(file_read(&text, "%s/events/%s.scale", path, name)))
		event->scale = strtod((char *)text.bytes, NULL);
	if (error_absent(file_read(&text, "%s/events/%s.unit", path, name)))
		snprintf(event->unit, sizeof(event->unit), "%s", trim_in_place((char *)text.bytes));
	TRY(file_read(&text, "%s/events/%s", path, name));
	parser->is_in_alias = true;
	TRY(set_terms(parser, (char *)text.bytes));
	parser->is_in_alias = false;
	return NULL;
}

static struct error *unknown_term(const struct term_parser *parser, const char *term)
{
	SCOPED(buffer) known = { 0 };

	ARRAY_EACH(format, &parser->formats) {
		buffer_append(&known, *format, strlen(*format));
		buffer_append(&known, ", ", 2);
	}
	buffer_append(&known, "", 1);
	TRY(buffer_check(&known));
	return error_hint(
		error_usage("%s has no term or event '%s'", parser->pmu->name, term),
		"its terms are %sconfig, period, freq and name; `pmcprof list %s/` shows its events",
		(char *)known.bytes, parser->pmu->name);
}

static struct error *set_term(struct term_parser *parser, const char *term, char *text)
{
	const char *format = sysfs_names_find(&parser->formats, term);
	const char *alias =
		text || parser->is_in_alias ? NULL : sysfs_names_find(&parser->events, term);
	__u64 *field = config_field(&parser->attr, term);
	bool is_frequency = strcasecmp(term, "freq") == 0;
	uint64_t value = 1;

	if (text && strcasecmp(term, "name") == 0 && *trim_in_place(text)) {
		free(parser->event->name);
		TRY_ALLOC(parser->event->name = strdup(trim_in_place(text)));
		return NULL;
	}
	/* In a file in events/, "?" marks a value that the user must give. */
	if (text && parser->is_in_alias && *text == '?')
		return NULL;
	if (text)
		TRY(error_context(parse_count(text, 0, UINT64_MAX, &value), "%s", term));
	if (format)
		return set_format(parser, format, value);
	if (alias)
		return set_alias(parser, alias);
	if (text && field) {
		*field = value;
	} else if (text && (is_frequency || strcasecmp(term, "period") == 0)) {
		parser->attr.sample_period = value;
		parser->attr.freq = is_frequency;
	} else if (text || !pmu_parse_raw(term, &parser->attr.config)) {
		return unknown_term(parser, term);
	}
	return NULL;
}

static struct error *set_terms(struct term_parser *parser, char *terms)
{
	for (char *value; (value = strsep(&terms, ","));) {
		const char *term = trim_in_place(strsep(&value, "="));

		if (*term || value)
			TRY(set_term(parser, term, value));
	}
	return NULL;
}

/* Without a pmu, only period, freq, name and config are terms. */
static struct error *apply_terms(const struct pmu *pmu, const char *terms,
				 struct perf_event_attr *attr, struct event *event)
{
	SCOPED(sysfs_names) formats = { 0 };
	SCOPED(sysfs_names) events = { 0 };
	AUTO_FREE char *copy = NULL;

	TRY_ALLOC(copy = strdup(terms));
	if (pmu) {
		TRY(sysfs_list(&formats, "%s/format", pmu->path));
		TRY(pmu_list_events(pmu, &events));
	}

	struct term_parser parser = { pmu ?: &(struct pmu){ .name = "a generic event" }, formats,
				      events, *attr, event };
	struct error *error = set_terms(&parser, copy);

	*attr = parser.attr;
	return error && !pmu ? error_hint(error, "it takes period=N, freq=N and name=TEXT") : error;
}

struct error *pmu_encode(const struct pmu *pmu, const char *terms, struct event *event)
{
	struct perf_event_attr attr = { .type = pmu->type };

	TRY(apply_terms(pmu, terms, &attr, event));
	return pmu_add_encoding(pmu, &attr, event);
}

bool pmu_has_term(const struct pmu *pmu, const char *name)
{
	SCOPED(sysfs_names) formats = { 0 };

	return pmu_parse_raw(name, &(__u64){ 0 }) || pmu_has_event(pmu, name) ||
	       (error_absent(sysfs_list(&formats, "%s/format", pmu->path)) &&
		sysfs_names_find(&formats, name));
}

struct error *pmu_find_scale(const struct pmu *pmu, const struct perf_event_attr *attr,
			     struct event *event)
{
	SCOPED(sysfs_names) names = { 0 };

	TRY(pmu_list_events(pmu, &names));
	ARRAY_EACH(name, &names) {
		struct perf_event_attr named = { 0 };
		SCOPED(event) probe = { 0 };

		if (error_absent(apply_terms(pmu, *name, &named, &probe)) &&
		    named.config == attr->config && named.config1 == attr->config1 && probe.scale) {
			event->scale = probe.scale;
			memcpy(event->unit, probe.unit, sizeof(event->unit));
		}
	}
	return NULL;
}

bool pmu_parse_raw(const char *name, __u64 *config)
{
	if (tolower((unsigned char)*name) != 'r')
		return false;

	const char *digits = name + (strncasecmp(name + 1, "0x", 2) == 0 ? 3 : 1);
	size_t length = strspn(digits, "0123456789abcdefABCDEF");

	if (!length || length > 16 || digits[length])
		return false;
	*config = strtoull(digits, NULL, 16);
	return true;
}

struct error *pmus_apply_terms(const struct pmus *pmus, const char *terms, struct event *event)
{
	ARRAY_EACH(encoding, &event->encodings) {
		bool is_generic = encoding->attr.type < PERF_TYPE_RAW;

		TRY(apply_terms(is_generic ? NULL : pmus_find(pmus, encoding->pmu_type), terms,
				&encoding->attr, event));
	}
	return NULL;
}
