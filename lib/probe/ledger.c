#include "probe/ledger.h"

#include <string.h>

enum {
	SUM_COUNT = sizeof(struct probe_sums) / sizeof(__u64)
};

struct ledger ledger_empty(void)
{
	return (struct ledger){ .entries = TABLE_OF(struct ledger_key, struct ledger_entry) };
}

void ledger_release(struct ledger *ledger)
{
	table_release(&ledger->entries);
	free(ledger->seen.items);
}

struct error *ledger_absorb(struct ledger *ledger, size_t index, struct ledger_key key,
			    const volatile struct probe_row *row)
{
	uint32_t id;

	if (index >= ledger->seen.count)
		TRY(ARRAY_RESIZE(&ledger->seen, index + 1));
	TRY(table_intern(&ledger->entries, &key, &id, NULL));

	struct ledger_entry *entry = table_row(&ledger->entries, id);
	const volatile __u64 *live = (const volatile __u64 *)&row->sums;
	__u64 *seen = (__u64 *)&ledger->seen.items[index];
	__u64 *shown = (__u64 *)&entry->sums;

	memcpy(entry->thread_name, (const char *)row->thread_name, sizeof(entry->thread_name) - 1);
	for (size_t i = 0; i < SUM_COUNT; i++) {
		__u64 now = __atomic_load_n(&live[i], __ATOMIC_ACQUIRE);

		if (!ledger->is_paused)
			shown[i] += now - seen[i];
		seen[i] = now;
	}
	return NULL;
}

void ledger_reset(struct ledger *ledger)
{
	for (size_t i = 0; i < ledger->entries.count; i++)
		((struct ledger_entry *)table_row(&ledger->entries, i))->sums =
			(struct probe_sums){ 0 };
}
