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
	/* Where cores differ, and on Arm always, each kind lists its CPUs. */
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

bool pmu_is_called(const struct pmu *pmu, const char *name)
{
	size_t length = strlen(name);

	if (pmu->is_core && strcasecmp(name, "cpu") == 0)
		return true;
	if (strncasecmp(pmu->name, name, length) != 0)
		return false;

	const char *rest = pmu->name + length;

	return !*rest || (rest[0] == '_' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")]);
}

struct error *pmu_list_events(const struct pmu *pmu, struct sysfs_names *names)
{
	size_t kept = 0;

	TRY(sysfs_list(names, "%s/events", pmu->path));
	/* NAME.scale, NAME.unit and the like describe an event. */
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

struct error *pmu_add_encoding(const struct pmu *pmu, const struct perf_event_attr *attr,
			       struct event *event)
{
	TRY(ARRAY_PUSH(&event->encodings, (struct event_encoding){ .attr = *attr }));

	struct event_encoding *encoding = &event->encodings.items[event->encodings.count - 1];

	encoding->attr.size = sizeof(*attr);
	encoding->pmu_type = pmu ? pmu->type : attr->type;
	for (size_t i = 0; pmu && i < pmu->cpus.count; i++)
		TRY(ARRAY_PUSH(&encoding->cpus, pmu->cpus.items[i]));
	return NULL;
}

struct encoder {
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
static struct error *set_format(struct encoder *encoder, const char *term, uint64_t value)
{
	SCOPED(buffer) format = { 0 };
	AUTO_ARRAY struct id_list bits = { 0 };

	TRY(file_read(&format, "%s/format/%s", encoder->pmu->path, term));

	char *ranges = (char *)format.bytes;
	__u64 *field = config_field(&encoder->attr, strsep(&ranges, ":"));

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

static struct error *set_terms(struct encoder *encoder, char *terms);

static struct error *set_alias(struct encoder *encoder, const char *name)
{
	struct event *event = encoder->event;
	const char *path = encoder->pmu->path;
	SCOPED(buffer) text = { 0 };

	if (error_absent(file_read(&text, "%s/events/%s.scale", path, name)))
		event->scale = strtod((char *)text.bytes, NULL);
	if (error_absent(file_read(&text, "%s/events/%s.unit", path, name)))
		snprintf(event->unit, sizeof(event->unit), "%s", trim_in_place((char *)text.bytes));
	TRY(file_read(&text, "%s/events/%s", path, name));
	encoder->is_in_alias = true;
	TRY(set_terms(encoder, (char *)text.bytes));
	encoder->is_in_alias = false;
	return NULL;
}

static struct error *unknown_term(const struct encoder *encoder, const char *term)
{
	SCOPED(buffer) known = { 0 };

	ARRAY_EACH(format, &encoder->formats) {
		buffer_append(&known, *format, strlen(*format));
		buffer_append(&known, ", ", 2);
	}
	buffer_append(&known, "", 1);
	TRY(buffer_check(&known));
	return error_hint(
		error_usage("%s has no term or event '%s'", encoder->pmu->name, term),
		"its terms are %sconfig, period, freq and name; `pmcprof list %s/` shows its events",
		(char *)known.bytes, encoder->pmu->name);
}

static struct error *set_term(struct encoder *encoder, const char *term, char *text)
{
	const char *format = sysfs_names_find(&encoder->formats, term);
	const char *alias =
		text || encoder->is_in_alias ? NULL : sysfs_names_find(&encoder->events, term);
	__u64 *field = config_field(&encoder->attr, term);
	bool is_frequency = strcasecmp(term, "freq") == 0;
	uint64_t value = 1;

	if (text && strcasecmp(term, "name") == 0 && *trim_in_place(text)) {
		free(encoder->event->name);
		TRY_ALLOC(encoder->event->name = strdup(trim_in_place(text)));
		return NULL;
	}
	/* In an alias, "?" marks a term that the user is to add. */
	if (text && encoder->is_in_alias && *text == '?')
		return NULL;
	if (text)
		TRY(error_context(parse_count(text, 0, UINT64_MAX, &value), "%s", term));
	if (format)
		return set_format(encoder, format, value);
	if (alias)
		return set_alias(encoder, alias);
	if (text && field) {
		*field = value;
	} else if (text && (is_frequency || strcasecmp(term, "period") == 0)) {
		encoder->attr.sample_period = value;
		encoder->attr.freq = is_frequency;
	} else if (text || !pmu_parse_raw(term, &encoder->attr.config)) {
		return unknown_term(encoder, term);
	}
	return NULL;
}

static struct error *set_terms(struct encoder *encoder, char *terms)
{
	for (char *value; (value = strsep(&terms, ","));) {
		const char *term = trim_in_place(strsep(&value, "="));

		if (*term || value)
			TRY(set_term(encoder, term, value));
	}
	return NULL;
}

struct error *pmu_encode(const struct pmu *pmu, const char *terms, struct event *event)
{
	SCOPED(sysfs_names) formats = { 0 };
	SCOPED(sysfs_names) events = { 0 };
	AUTO_FREE char *copy = NULL;

	TRY_ALLOC(copy = strdup(terms));
	TRY(sysfs_list(&formats, "%s/format", pmu->path));
	TRY(pmu_list_events(pmu, &events));

	struct encoder encoder = { pmu, formats, events, { .type = pmu->type }, event };

	TRY(set_terms(&encoder, copy));
	return pmu_add_encoding(pmu, &encoder.attr, event);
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

struct error *pmu_set_common_terms(const char *terms, struct event *event)
{
	const struct pmu none = { .name = "a generic event" };

	ARRAY_EACH(encoding, &event->encodings) {
		struct encoder encoder = { .pmu = &none, .attr = encoding->attr, .event = event };
		AUTO_FREE char *copy = NULL;

		TRY_ALLOC(copy = strdup(terms));

		struct error *error = set_terms(&encoder, copy);

		if (error)
			return error_hint(error, "it takes period=N, freq=N and name=TEXT");
		encoding->attr = encoder.attr;
	}
	return NULL;
}
