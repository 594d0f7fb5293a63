#include "profile/unresolved.h"

#include "base/text.h"

#define WARNED_PERCENT 5

struct error *unresolved_count(const struct selection *selection, const struct profile *profile,
			       struct unresolved *out)
{
	const struct catalog *catalog = profile->catalog;
	AUTO_ARRAY ARRAY(uint64_t) by_frame = { 0 }, by_object = { 0 };

	*out = (struct unresolved){ 0 };
	TRY(ARRAY_RESIZE(&by_frame, catalog->frames.count));
	TRY(ARRAY_RESIZE(&by_object, symbolizer_object_count(catalog->symbolizer)));
	for (size_t id = 0; id < profile->entries.count; id++) {
		const struct profile_entry *entry = profile_entry(profile, id);

		if ((selection && !selection_has(selection, entry->event)) ||
		    entry->stack < LOG_FIRST_NODE)
			continue;
		by_frame.items[catalog_node(catalog, entry->stack)->frame] += entry->weight.samples;
		out->all_samples += entry->weight.samples;
	}
	for (uint32_t id = 0; id < by_frame.count; id++) {
		struct log_frame frame = *catalog_frame(catalog, id);
		struct symbol_place place;

		if (!by_frame.items[id])
			continue;
		TRY(symbolizer_resolve(catalog->symbolizer, frame, SYMBOL_FUNCTION, &place));
		if (!place.is_unresolved)
			continue;
		out->samples += by_frame.items[id];
		by_object.items[frame.object] += by_frame.items[id];
		if (by_object.items[frame.object] > out->object_samples) {
			out->object = frame.object;
			out->object_samples = by_object.items[frame.object];
		}
	}
	return NULL;
}

static const char *cure_for(const struct log_object *object)
{
	switch (object->kind) {
	case LOG_OBJECT_KERNEL:
	case LOG_OBJECT_MODULE:
		return "record with CAP_SYSLOG, which /proc/kallsyms needs, or give --kallsyms or "
		       "--vmlinux";
	case LOG_OBJECT_JIT:
		return "have the runtime write a perf map or a jitdump, as node does with "
		       "--perf-basic-prof";
	case LOG_OBJECT_UNKNOWN:
		return "no mapping was recorded for them; look for lost records in `pmcprof info`";
	default:
		return "install its debug symbols, set DEBUGINFOD_URLS, or give an unstripped build "
		       "with --sysroot";
	}
}

void unresolved_warn(const struct unresolved *unresolved, const struct catalog *catalog,
		     FILE *messages)
{
	double share = percent_of(unresolved->samples, unresolved->all_samples);

	if (share <= WARNED_PERCENT)
		return;

	const struct log_object *object =
		symbolizer_object(catalog->symbolizer, unresolved->object);

	if (unresolved->object_samples == unresolved->samples)
		notice(messages, "%.0f%% of the samples have no name, all in %s: %s", share,
		       object->path, cure_for(object));
	else
		notice(messages, "%.0f%% of the samples have no name, %.0f%% in %s: %s", share,
		       percent_of(unresolved->object_samples, unresolved->all_samples),
		       object->path, cure_for(object));
}
