#include "record/descriptor.h"

#include <string.h>

#include "log/records.h"

void descriptor_read(struct descriptor *descriptor)
{
	/*
	 * Alone: value, enabled, running, lost. A group: size, enabled, running, value, id, lost…
	 */
	uint64_t words[3 + 3 * LOG_MOST_EVENTS];
	bool is_group = descriptor->read_format & PERF_FORMAT_GROUP;
	bool has_losses = descriptor->read_format & PERF_FORMAT_LOST;

	if (descriptor->role == DESCRIPTOR_SIDE_BAND || descriptor->role == DESCRIPTOR_MEMBER)
		return;

	ssize_t size = read(descriptor->fd, words, sizeof(words));

	if (size > 0)
		descriptor->last_read = (struct descriptor_counts){
			.value = words[is_group ? 3 : 0],
			.enabled_ns = words[1],
			.running_ns = words[2],
			.lost_samples = has_losses ? words[is_group ? 5 : 3] : 0,
		};
	/* A pinned event that got no counter reads as empty: it was enabled, and never ran. */
	if (size == 0)
		descriptor->last_read.enabled_ns = MAX(descriptor->last_read.enabled_ns, 1);
}

void descriptor_list_sum(const struct descriptor_list *list, bool is_per_thread,
			 struct descriptor_counts *sums, size_t event_count)
{
	uint64_t enabled_ns[LOG_MOST_EVENTS];

	memset(enabled_ns, 0, event_count * sizeof(*enabled_ns));
	ARRAY_EACH(descriptor, list) {
		const struct descriptor_counts *counts = &descriptor->last_read;

		if (descriptor->role == DESCRIPTOR_SIDE_BAND)
			continue;

		struct descriptor_counts *sum = &sums[descriptor->event];
		uint64_t *enabled = &enabled_ns[descriptor->event];

		sum->lost_samples += counts->lost_samples;
		if (descriptor->role == DESCRIPTOR_LEADER) {
			sum->value += counts->value;
			sum->running_ns += counts->running_ns;
		}
		if (descriptor->adds_time_enabled)
			*enabled = is_per_thread ? MAX(*enabled, counts->enabled_ns)
						 : *enabled + counts->enabled_ns;
	}
	for (size_t i = 0; i < event_count; i++)
		sums[i].enabled_ns += enabled_ns[i];
}
