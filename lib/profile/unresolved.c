#include "profile/unresolved.h"

#include "base/text.h"
#include "symbol/origins.h"

#define WARNED_PERCENT 5

struct error *unresolved_count(const struct selection *selection, const struct profile *profile,
			       struct unresolved *out)
{
	const struct catalog *catalog = profile->catalog;
	AUTO_ARRAY ARRAY(uint64_t) by_frame = { 0 }, by_path = { 0 };
	SCOPED(names) paths = { 0 };

	*out = (struct unresolved){ 0 };
	TRY(ARRAY_RESIZE(&by_frame, catalog->frames.count));
	TRY(ARRAY_RESIZE(&by_path, symbolizer_object_count(catalog->symbolizer)));
	for (size_t id = 0; id < profile->entries.count; id++) {
		const struct profile_entry *entry = profile_entry(profile, id);

		if (!selection_counts(selection, profile->catalog, entry->event) ||
		    entry->stack < LOG_FIRST_NODE)
			continue;
		by_frame.items[catalog_node(catalog, entry->stack)->frame] += entry->weight.samples;
		out->all_samples += entry->weight.samples;
	}
	for (uint32_t id = 0; id < by_frame.count; id++) {
		struct log_frame frame = *catalog_frame(catalog, id);
		struct symbol_place place;
		uint32_t path;

		if (!by_frame.items[id])
			continue;
		TRY(symbolizer_resolve(catalog->symbolizer, frame, SYMBOL_FUNCTION, &place));
		if (!place.is_unresolved)
			continue;
		out->samples += by_frame.items[id];
		/* A process's JIT code is several objects of one path. */
		TRY(names_intern(&paths, symbolizer_object(catalog->symbolizer, frame.object)->path,
				 &path));
		by_path.items[path] += by_frame.items[id];
		if (by_path.items[path] > out->object_samples) {
			out->object = frame.object;
			out->object_samples = by_path.items[path];
		}
	}
	return NULL;
}

void unresolved_warn(const struct unresolved *unresolved, const struct catalog *catalog,
		     FILE *messages)
{
	double share = percent_of(unresolved->samples, unresolved->all_samples);

	symbol_origins_warn(catalog->symbolizer, messages);
	if (share <= WARNED_PERCENT)
		return;

	const struct log_object *object =
		symbolizer_object(catalog->symbolizer, unresolved->object);
	const char *cure = symbolizer_explain_unnamed(catalog->symbolizer, unresolved->object);

	if (unresolved->object_samples == unresolved->samples)
		notice(messages, "%.0f%% of the samples have no name, all in %s: %s", share,
		       object->path, cure);
	else
		notice(messages, "%.0f%% of the samples have no name, %.0f%% in %s: %s", share,
		       percent_of(unresolved->object_samples, unresolved->all_samples),
		       object->path, cure);
}
