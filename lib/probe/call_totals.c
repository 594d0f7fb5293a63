#include "probe/call_totals.h"

#include <string.h>

enum {
	SUM_COUNT = sizeof(struct probe_sums) / sizeof(__u64)
};

void call_totals_release(struct call_totals *totals)
{
	TABLE_RELEASE(&totals->entries);
	free(totals->seen.items);
}

struct error *call_totals_update(struct call_totals *totals, size_t index,
				 struct call_total_key key, const volatile struct probe_row *row)
{
	struct call_total *entry;

	if (index >= totals->seen.count)
		TRY(ARRAY_RESIZE(&totals->seen, index + 1));
	TRY(TABLE_INTERN(&totals->entries, key, &entry, NULL));

	const volatile __u64 *live = (const volatile __u64 *)&row->sums;
	__u64 *seen = (__u64 *)&totals->seen.items[index];
	__u64 *shown = (__u64 *)&entry->sums;

	memcpy(entry->thread_name, (const char *)row->thread_name, sizeof(entry->thread_name) - 1);
	for (size_t i = 0; i < SUM_COUNT; i++) {
		__u64 now = __atomic_load_n(&live[i], __ATOMIC_ACQUIRE);

		if (!totals->is_paused)
			shown[i] += now - seen[i];
		seen[i] = now;
	}
	return NULL;
}

void call_totals_reset(struct call_totals *totals)
{
	ARRAY_EACH(entry, &totals->entries)
		entry->sums = (struct probe_sums){ 0 };
}
