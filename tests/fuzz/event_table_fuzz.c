/* A vendor's JSON table, and a mapfile.csv. */
#include <assert.h>
#include <string.h>

#include "perf/mapfile.h"
#include "perf/vendor_json.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct cpu_id processors[] = {
	{ "GenuineIntel", 6, 0x97, 2 },
	{ .midr = MIDR_OF(0x41, 0xd0c) },
};

static void check_error(struct error *error)
{
	assert(!error || text_starts_with(error->message, "table:"));
	error_destroy(error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	for (size_t i = 0; i < COUNT_OF(processors); i++) {
		AUTO_FREE char *text = calloc(1, size + 1);
		AUTO_ARRAY struct mapfile_rows rows = { 0 };
		SCOPED(event_table) standard = { 0 };
		SCOPED(event_table) table = { 0 };
		struct vendor_file file = { "table", &processors[i], "cpu", .standard = &standard };
		unsigned lines = 1;

		if (!text || !error_absent(event_table_add(
				     &standard, (struct table_event){ "BR_PRED", "", "cpu", "" })))
			return 0;
		for (size_t at = 0; at < size; at++)
			lines += data[at] == '\n' || data[at] == '\r';
		memcpy(text, data, size);
		check_error(vendor_json_parse(&file, text, size, &table));
		ARRAY_EACH(entry, &table)
			assert(entry->name && entry->description && entry->pmu &&
			       entry->line <= lines);
		check_error(mapfile_parse("table", text, &processors[i], &rows));
		ARRAY_EACH(row, &rows)
			assert(*row->path && row->line <= lines);
	}
	return 0;
}
