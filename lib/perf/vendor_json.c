#include "perf/vendor_json.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <strings.h>

#define SPACES " \t\r\n"
#define CURE "fetch the table again, or correct that line"

/* jansson keeps no positions, so one follows along in the text, which is known to be valid. */
struct json_position {
	const char *at;
	unsigned line;
};

/* Steps over a character, or a whole string. */
static void step(struct json_position *position)
{
	bool is_string = *position->at == '"';

	position->line += *position->at++ == '\n';
	if (!is_string)
		return;
	while (*position->at != '"')
		position->at += *position->at == '\\' ? 2 : 1;
	position->at++;
}

static struct json_position skip_spaces(struct json_position position)
{
	while (isspace((unsigned char)*position.at))
		step(&position);
	return position;
}

/* The first element or member of the next array or object. */
static struct json_position first_element(struct json_position position)
{
	while (*position.at && *position.at != '[' && *position.at != '{')
		step(&position);
	position.at += !!*position.at;
	return skip_spaces(position);
}

static struct json_position next_element(struct json_position position)
{
	for (int depth = 0; *position.at && depth >= 0 && (depth || *position.at != ',');
	     step(&position))
		depth += !!strchr("[{", *position.at) - !!strchr("]}", *position.at);
	position.at += *position.at == ',';
	return skip_spaces(position);
}

/* A JSON object and where it starts. */
struct json_entry {
	const struct vendor_file *file;
	json_t *object;
	struct json_position position;
};

/* jansson keeps members in the order of the text. */
static struct json_entry member_of(const struct json_entry *entry, const char *key)
{
	struct json_position position = first_element(entry->position);
	const char *name;
	json_t *value;

	json_object_foreach(entry->object, name, value)
	{
		if (strcmp(name, key) == 0)
			return (struct json_entry){ entry->file, value, position };
		position = next_element(position);
	}
	return (struct json_entry){ entry->file, NULL, entry->position };
}

static struct error *damaged(const struct json_entry *entry, const char *key, const char *what)
{
	return error_hint(error_create("%s:%u: %s %s", entry->file->path,
				       member_of(entry, key).position.line, key, what),
			  CURE);
}

static const char *text_of(const struct json_entry *entry, const char *key)
{
	return json_string_value(json_object_get(entry->object, key));
}

static bool text_is(const struct json_entry *entry, const char *key, const char *text)
{
	return strcasecmp(text_of(entry, key) ?: "", text) == 0;
}

/* A missing one is 0. Of a list, such as "0xB7, 0xBB", the kernel needs only the first. */
static struct error *number_of(const struct json_entry *entry, const char *key, uint64_t *out)
{
	json_t *value = json_object_get(entry->object, key);
	const char *text = json_string_value(value);
	char *end;

	*out = json_integer_value(value);
	if (!value || json_is_null(value) || (json_is_integer(value) && (int64_t)*out >= 0) ||
	    text_is(entry, key, "null") || text_is(entry, key, "na"))
		return NULL;
	if (!text)
		return damaged(entry, key, "is not a number");
	text += strspn(text, SPACES);
	errno = 0;
	*out = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
	end += strspn(end, SPACES);
	if (!isdigit((unsigned char)*text) || errno || (*end && *end != ','))
		return damaged(entry, key, "is not a number");
	return NULL;
}

struct term_text {
	char text[EVENT_LONGEST_NAME + 1];
};

/* A term of 0 is left out, so that a PMU need not have it. */
static void add_term(struct term_text *terms, const char *name, uint64_t value)
{
	size_t used = strlen(terms->text);

	if (value)
		snprintf(terms->text + used, sizeof(terms->text) - used, "%s=%#" PRIx64 ",", name,
			 value);
}

/* Keys that are one term each, by the names in the PMUs' format folders. */
static const char *const plain_terms[][2] = {
	{ "ConfigCode", "config" },
	{ "CounterMask", "cmask" },
	{ "Invert", "inv" },
	{ "EdgeDetect", "edge" },
	{ "AnyThread", "any" },
	{ "Equal", "eq" },
	{ "PortMask", "ch_mask" },
	{ "FCMask", "fc_mask" },
	{ "RdWrMask", "rdwrmask" },
	{ "EnAllCores", "enallcores" },
	{ "EnAllSlices", "enallslices" },
	{ "SliceId", "sliceid" },
	{ "ThreadMask", "threadmask" },
	{ "NodeType", "type" },
};

/* Intel gives its fixed counters codes that older kernels do not take. perf has these too. */
static const struct {
	const char *name;
	uint8_t event, umask;
} fixed_events[] = {
	{ "inst_retired.any", 0xc0 },
	{ "cpu_clk_unhalted.thread", 0x3c },
	{ "cpu_clk_unhalted.thread_any", 0x3c },
	{ "cpu_clk_unhalted.core", 0x3c },
	{ "cpu_clk_unhalted.ref", 0, 0x03 },
};

static struct error *add_code(const struct json_entry *entry, const char *name,
			      struct term_text *terms)
{
	uint64_t event, umask, event_high, umask_high, ports, functions;

	TRY(number_of(entry, "EventCode", &event));
	TRY(number_of(entry, "ExtSel", &event_high));
	TRY(number_of(entry, "UMask", &umask));
	TRY(number_of(entry, "UMaskExt", &umask_high));
	TRY(number_of(entry, "PortMask", &ports));
	TRY(number_of(entry, "FCMask", &functions));
	for (size_t i = 0; !event && i < COUNT_OF(fixed_events); i++)
		if (strcasecmp(name, fixed_events[i].name) == 0) {
			event = fixed_events[i].event;
			umask = fixed_events[i].umask;
		}
	/* UNCORE_FIXED_EVENT */
	if (text_of(entry, "Unit") && text_is(entry, "Counter", "fixed") && !event) {
		event = 0xff;
		umask = 0;
	}
	add_term(terms, "event", event | event_high << 8);
	/* Where there are masks of ports or functions, UMaskExt only repeats them. */
	add_term(terms, "umask", umask | (ports || functions ? 0 : umask_high << 8));
	return NULL;
}

/* Sets *is_supported to false for a register that we know no term for. */
static struct error *add_extra_registers(const struct json_entry *entry, struct term_text *terms,
					 bool *is_supported)
{
	const char *filter = text_of(entry, "Filter") ?: "";
	uint64_t index, value, filter_value;

	TRY(number_of(entry, "MSRIndex", &index));
	TRY(number_of(entry, "MSRValue", &value));
	TRY(number_of(entry, "FILTER_VALUE", &filter_value));

	const char *term = index == 0x1a6 || index == 0x1a7 ? "offcore_rsp"
			   : index == 0x3f6		    ? "ldlat"
			   : index == 0x3f7		    ? "frontend"
							    : NULL;
	bool is_second_filter = strcasecmp(filter, "Filter1") == 0;

	*is_supported = (term || !index) && (is_second_filter || !filter_value) &&
			!text_is(entry, "CounterType", "FREERUN");
	add_term(terms, term ?: "", term ? value : 0);
	add_term(terms, "config1", is_second_filter ? filter_value << 32 : 0);
	/* perf's files have terms here; Intel's only name a register. */
	if (!strchr(filter, '='))
		return NULL;

	size_t used = strlen(terms->text);

	if (strlen(filter) >= sizeof(terms->text) - used)
		return damaged(entry, "Filter", "is too long");
	memcpy(terms->text + used, filter, strlen(filter) + 1);
	return NULL;
}

static const char *pmu_of_unit(const char *unit, char buffer[static 64])
{
	static const char *const irregular[][2] = {
		{ "CBO", "uncore_cbox" },   { "SBO", "uncore_sbox" },	{ "QPI LL", "uncore_qpi" },
		{ "UPI LL", "uncore_upi" }, { "iMPH-U", "uncore_arb" }, { "L3PMC", "amd_l3" },
		{ "DFPMC", "amd_df" },	    { "UMCPMC", "amd_umc" },
	};

	for (size_t i = 0; i < COUNT_OF(irregular); i++)
		if (strcasecmp(unit, irregular[i][0]) == 0)
			return irregular[i][1];
	if (text_starts_with(unit, "cpu") || text_starts_with(unit, "arm"))
		return unit;
	snprintf(buffer, 64, "uncore_%s", unit);
	for (char *letter = buffer; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	return buffer;
}

static int compare_names(const void *a, const void *b)
{
	return strcasecmp(((const struct table_event *)a)->name,
			  ((const struct table_event *)b)->name);
}

void vendor_json_sort(struct event_table *standard)
{
	ARRAY_SORT(standard, compare_names);
}

static struct error *add_standard_event(const struct json_entry *entry, struct event_table *table)
{
	const struct event_table *standard = entry->file->standard;
	struct table_event event = { .name = text_of(entry, "ArchStdEvent") };

	if (!event.name)
		return damaged(entry, "ArchStdEvent", "is not a name");
	if (!standard || !standard->count)
		return error_hint(
			damaged(entry, "ArchStdEvent", "refers to files that are missing"),
			"name the folder that has mapfile.csv, or perf's pmu-events");

	const struct table_event *found =
		bsearch(&event, standard->items, standard->count, sizeof(event), compare_names);

	/* Metrics are referred to in the same way. */
	if (!found)
		return NULL;
	event = *found;
	event.pmu = entry->file->core;
	event.description = text_of(entry, "BriefDescription") ?: event.description;
	return event_table_add(table, event);
}

static struct error *add_event(const struct json_entry *entry, bool needs_code,
			       struct event_table *table)
{
	const char *unit = text_of(entry, "Unit");
	bool has_code = json_object_get(entry->object, "EventCode");
	struct term_text terms = { "" };
	bool is_supported;
	uint64_t value;
	struct table_event event = {
		.name = text_of(entry, "EventName") ?: text_of(entry, "ArchStdEvent"),
		.description = text_of(entry, "BriefDescription")
				       ?: text_of(entry, "PublicDescription") ?: "",
		.pmu = unit ? pmu_of_unit(unit, (char[64]){ 0 }) : entry->file->core,
		.scale = text_of(entry, "ScaleUnit"),
		.path = entry->file->path,
		.line = entry->position.line,
	};

	if (!json_is_object(entry->object))
		return damaged(entry, "an event", "is not an object");
	if (!has_code && json_object_get(entry->object, "ArchStdEvent"))
		return add_standard_event(entry, table);
	/* perf's files also hold metrics, and the numbers of counters. */
	if (!has_code && !needs_code && !json_object_get(entry->object, "EventName"))
		return NULL;
	if (!event.name || !*event.name)
		return damaged(entry, "EventName", "is missing, or is not a name");
	if (!has_code && needs_code)
		return damaged(entry, "EventCode", "is missing");
	TRY(add_code(entry, event.name, &terms));
	for (size_t i = 0; i < COUNT_OF(plain_terms); i++) {
		TRY(number_of(entry, plain_terms[i][0], &value));
		add_term(&terms, plain_terms[i][1], value);
	}
	TRY(add_extra_registers(entry, &terms, &is_supported));
	TRY(number_of(entry, "SampleAfterValue", &event.period));
	if (event.period > INT64_MAX)
		return damaged(entry, "SampleAfterValue", "is too large");
	event.terms = is_supported ? terms.text : NULL;
	return event_table_add(table, event);
}

static struct error *add_events(const struct json_entry *list, bool needs_code,
				struct event_table *table)
{
	struct json_entry entry = { list->file, NULL, first_element(list->position) };
	size_t index;

	json_array_foreach(list->object, index, entry.object)
	{
		TRY(add_event(&entry, needs_code, table));
		entry.position = next_element(entry.position);
	}
	return NULL;
}

static struct error *add_intel_events(const struct json_entry *root, struct event_table *table)
{
	struct json_entry events = member_of(root, "Events");

	if (!json_is_array(events.object))
		return damaged(root, "Events", "is not a list");
	if (!cpu_id_is_intel(root->file->id))
		return NULL;
	if (root->file->is_core_unknown)
		return error_hint(error_create("%s does not say which kind of core it is for",
					       root->file->path),
				  "name the folder that has Intel's mapfile.csv");
	return add_events(&events, true, table);
}

static struct error *add_arm_events(const struct json_entry *root, struct event_table *table)
{
	struct json_entry product = member_of(root, "product_configuration");
	struct json_entry events = member_of(root, "events");
	struct json_entry entry = { root->file, NULL, first_element(events.position) };
	uint64_t implementer, part, code;
	const char *name;

	TRY(number_of(&product, "implementer", &implementer));
	TRY(number_of(&product, "part_num", &part));
	if (!json_is_object(events.object))
		return damaged(root, "events", "is missing, or is not an object");
	if (MIDR_OF(implementer, part) != root->file->id->midr)
		return NULL;
	json_object_foreach(events.object, name, entry.object)
	{
		struct term_text terms = { "" };

		if (!json_object_get(entry.object, "code"))
			return damaged(&entry, "code", "is missing");
		TRY(number_of(&entry, "code", &code));
		add_term(&terms, "event", code);
		TRY(event_table_add(table,
				    (struct table_event){ name, text_of(&entry, "title") ?: "",
							  root->file->core, terms.text,
							  .path = root->file->path,
							  .line = entry.position.line }));
		entry.position = next_element(entry.position);
	}
	return NULL;
}

struct error *vendor_json_parse(const struct vendor_file *file, const char *text, size_t size,
				struct event_table *table)
{
	size_t mark_size = text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
	json_error_t failure = { 0 };
	json_auto_t *json = json_loadb(text + mark_size, size - mark_size, 0, &failure);
	struct json_entry root = { file, json, { text + mark_size, 1 } };

	if (!json && (!*failure.text || json_error_code(&failure) == json_error_out_of_memory))
		return error_no_memory();
	if (!json)
		return error_hint(error_create("%s:%d: not valid JSON in UTF-8: %s", file->path,
					       MAX(failure.line, 1), failure.text),
				  CURE);
	if (json_is_array(json))
		return add_events(&root, false, table);
	if (json_object_get(json, "Events"))
		return add_intel_events(&root, table);
	return json_object_get(json, "product_configuration") ? add_arm_events(&root, table) : NULL;
}
