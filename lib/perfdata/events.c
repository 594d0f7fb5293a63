#include "perfdata/events.h"

#include <inttypes.h>

#include "perf/generic.h"

static bool is_software(const struct perf_event_attr *attr, uint64_t config)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config == config;
}

/* For the files that name no events. */
static struct error *make_name(struct metadata *metadata, struct perfdata_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	uint64_t config = attr->config;
	bool is_generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
	/* On a hybrid processor, a generic event has its PMU's type in the upper half of config. */
	uint64_t pmu_type = is_generic ? config >> 32 : 0;
	struct generic_event generic;
	char name[96];

	for (size_t i = 0; generic_at(i, &generic); i++) {
		if (generic.type != attr->type || generic.config != config - (pmu_type << 32))
			continue;
		snprintf(name, sizeof(name), "cpu_type%" PRIu64 "/%s/", pmu_type, generic.name);
		return names_keep(&metadata->names, pmu_type ? name : generic.name, &event->name);
	}
	if (attr->type == PERF_TYPE_RAW)
		snprintf(name, sizeof(name), "r%" PRIx64, config);
	else
		snprintf(name, sizeof(name), "type%u/config=0x%" PRIx64 "/", attr->type, config);
	return names_keep(&metadata->names, name, &event->name);
}

static struct log_event describe(const struct perfdata_event *event, uint32_t leader)
{
	const struct perf_event_attr *attr = &event->attr;
	bool counts_time = is_software(attr, PERF_COUNT_SW_CPU_CLOCK) ||
			   is_software(attr, PERF_COUNT_SW_TASK_CLOCK);

	return sampler_describe(attr, event->name, counts_time, leader);
}

/* In a group that its leader's samples read, the members follow it and have no period. */
static uint32_t find_leader(const struct converted_events *events,
			    const struct perf_event_attr *attr)
{
	if (!events->count || attr->sample_period)
		return events->count;

	uint32_t leader = events->sampled[events->count - 1].leader;
	const struct perf_event_attr *leading = events->sampled[leader].attr;

	return leading->sample_type & PERF_SAMPLE_READ && leading->read_format & PERF_FORMAT_GROUP
		       ? leader
		       : events->count;
}

struct error *events_convert(struct metadata *metadata, struct converted_events *out)
{
	if (!metadata->events.count)
		return error_hint(error_create("it describes no events"),
				  "it is probably cut short: copy it again, or record again");
	for (size_t i = 0; i < metadata->events.count; i++) {
		struct perfdata_event *event = &metadata->events.items[i];
		uint32_t leader = find_leader(out, &event->attr);

		out->places[i] = SAMPLER_NO_EVENT;
		if (out->count && leader == out->count &&
		    is_software(&event->attr, PERF_COUNT_SW_DUMMY))
			continue;
		if (!event->name)
			TRY(make_name(metadata, event));
		out->described[out->count] = describe(event, leader);
		out->sampled[out->count] =
			(struct sampler_event){ .attr = &event->attr,
						.leader = leader,
						.counts_by_thread = event->attr.inherit };
		out->places[i] = out->count++;
	}
	return NULL;
}

const char *events_unwind_mode(const struct converted_events *events)
{
	uint64_t fields = 0;

	for (size_t i = 0; i < events->count; i++)
		fields |= events->sampled[i].attr->sample_type;
	if (fields & PERF_SAMPLE_STACK_USER)
		return "auto";
	return fields & PERF_SAMPLE_CALLCHAIN ? "fp" : "none";
}
