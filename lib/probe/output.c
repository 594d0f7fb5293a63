#include "probe/output.h"

#include <errno.h>

#include "base/json.h"
#include "base/text.h"

enum {
	NUMBER_COLUMNS = 14,
	TIME_COLUMNS = 10,
	THREAD_NAME_COLUMNS = 15,
};

struct call_total_list {
	ARRAY_MEMBERS(struct call_total);
};

static int heaviest_first(const void *left, const void *right)
{
	const struct call_total *a = left, *b = right;

	return COMPARE(b->sums.total[PROBE_TIME], a->sums.total[PROBE_TIME])
		       ?: COMPARE(b->sums.calls, a->sums.calls)
		       ?: COMPARE(a->key.function, b->key.function)
		       ?: COMPARE(a->key.tid, b->key.tid);
}

static bool is_idle(const struct call_total *entry)
{
	return !entry->sums.calls && !entry->sums.total[PROBE_TIME] && !entry->sums.bytes;
}

static struct error *list_entries(const struct calls_options *options,
				  const struct call_totals *totals, struct call_total_list *entries)
{
	ARRAY_EACH(total, &totals->entries) {
		struct call_total entry = *total;

		if (options->per_thread && !entry.key.tid && is_idle(&entry))
			continue;
		/* A pause or a reset can fall between a probe's two additions. */
		for (size_t j = 0; j < PROBE_AMOUNTS; j++)
			entry.sums.own[j] = MIN(entry.sums.own[j], entry.sums.total[j]);
		TRY(ARRAY_PUSH(entries, entry));
	}
	ARRAY_SORT(entries, heaviest_first);
	return NULL;
}

static struct error *add_json_events(json_t *row, const struct event_list *events,
				     const struct probe_sums *sums)
{
	json_t *list = json_array();

	TRY(json_set(row, "counters", list));
	for (size_t i = 0; i < events->count; i++)
		TRY(json_append(list,
				json_pack("{so sI sI}", "event", json_text(events->items[i].name),
					  "value", (json_int_t)sums->total[PROBE_FIRST_EVENT + i],
					  "own_value",
					  (json_int_t)sums->own[PROBE_FIRST_EVENT + i])));
	return NULL;
}

static struct error *add_json_row(json_t *rows, const struct calls_options *options,
				  const struct traced_function *function,
				  const struct call_total *entry)
{
	const struct probe_sums *sums = &entry->sums;
	json_t *row =
		json_pack("{so so sI sI sI sI}", "name", json_text(function->key.name), "object",
			  json_text(function->key.object), "calls", (json_int_t)sums->calls,
			  "nanoseconds", (json_int_t)sums->total[PROBE_TIME], "own_nanoseconds",
			  (json_int_t)sums->own[PROBE_TIME], "cut_calls", (json_int_t)sums->cut);

	TRY(json_append(rows, row));
	if (options->memory)
		TRY(json_set(row, "bytes", json_integer((json_int_t)sums->bytes)));
	if (options->per_thread) {
		TRY(json_set(row, "thread", json_integer(entry->key.tid)));
		TRY(json_set(row, "thread_name", json_text(entry->thread_name)));
	}
	return options->events.count ? add_json_events(row, &options->events, sums) : NULL;
}

static struct error *write_json(const struct calls_options *options,
				const struct calls_snapshot *snapshot,
				const struct call_total_list *entries)
{
	json_auto_t *rows = json_array();

	TRY_ALLOC(rows);
	ARRAY_EACH(entry, entries)
		TRY(add_json_row(rows, options, &snapshot->functions[entry->key.function], entry));
	return json_write_line(
		json_pack("{sO sI sb sb s[II]}", "functions", rows, "elapsed_nanoseconds",
			  (json_int_t)snapshot->elapsed_ns, "paused", snapshot->totals->is_paused,
			  "final", snapshot->is_last, "probe_nanoseconds",
			  (json_int_t)snapshot->cost.least_ns, (json_int_t)snapshot->cost.most_ns),
		options->output);
}

static int event_columns(const struct event *event)
{
	return (int)MAX(text_columns(event->name), NUMBER_COLUMNS);
}

static void write_heading(const struct calls_options *options)
{
	FILE *out = options->output;

	fprintf(out, "%*s %*s %*s %*s", NUMBER_COLUMNS, "calls", TIME_COLUMNS, "total",
		TIME_COLUMNS, "own", TIME_COLUMNS, "per call");
	if (options->memory)
		fprintf(out, " %*s", NUMBER_COLUMNS, "bytes");
	ARRAY_EACH(event, &options->events) {
		fprintf(out, " %*s", event_columns(event) - (int)text_columns(event->name), "");
		text_write(out, event->name, "");
	}
	if (options->per_thread)
		fprintf(out, " %8s %-*s", "thread", THREAD_NAME_COLUMNS, "");
	fputs("  function\n", out);
}

static void write_time(FILE *out, uint64_t time_ns)
{
	struct phrase time = text_duration(time_ns);

	fprintf(out, " %*s%s", TIME_COLUMNS - (int)text_columns(time.text), "", time.text);
}

static void write_row(const struct calls_options *options, const struct traced_function *function,
		      const struct call_total *entry)
{
	const struct probe_sums *sums = &entry->sums;
	FILE *out = options->output;

	fprintf(out, "%*s", NUMBER_COLUMNS, text_count(sums->calls).text);
	write_time(out, sums->total[PROBE_TIME]);
	write_time(out, sums->own[PROBE_TIME]);
	write_time(out, sums->calls ? sums->total[PROBE_TIME] / sums->calls : 0);
	if (options->memory)
		fprintf(out, " %*s", NUMBER_COLUMNS, text_count(sums->bytes).text);
	for (size_t i = 0; i < options->events.count; i++)
		fprintf(out, " %*s", event_columns(&options->events.items[i]),
			text_count(sums->total[PROBE_FIRST_EVENT + i]).text);
	if (options->per_thread) {
		fprintf(out, " %8u ", entry->key.tid);
		text_write_fitted(out, entry->key.tid ? entry->thread_name : "(others)",
				  THREAD_NAME_COLUMNS);
	}
	fputs("  ", out);
	text_write(out, function->key.name, "");
	fputs("  [", out);
	text_write(out, function->key.object, "");
	fputc(']', out);
	if (sums->cut)
		fprintf(out, "  (%s cut)", text_count(sums->cut).text);
	fputc('\n', out);
}

static void write_table(const struct calls_options *options, const struct calls_snapshot *snapshot,
			const struct call_total_list *entries)
{
	FILE *out = options->output;
	size_t idle_count = 0;

	if (!snapshot->is_only)
		fprintf(out, "%s after %s%s\n", snapshot->is_last ? "Totals" : "Snapshot",
			text_duration(snapshot->elapsed_ns).text,
			snapshot->totals->is_paused ? ", paused" : "");
	write_heading(options);
	ARRAY_EACH(entry, entries) {
		if (is_idle(entry) && entries->count > 1)
			idle_count++;
		else
			write_row(options, &snapshot->functions[entry->key.function], entry);
	}
	if (idle_count && !options->per_thread)
		fprintf(out, "%*s  calls of %s other function%s\n", NUMBER_COLUMNS, "0",
			text_count(idle_count).text, idle_count == 1 ? "" : "s");
	if (!snapshot->is_last)
		fputc('\n', out);
}

struct error *calls_write(const struct calls_options *options,
			  const struct calls_snapshot *snapshot)
{
	AUTO_ARRAY struct call_total_list entries = { 0 };

	TRY(list_entries(options, snapshot->totals, &entries));
	if (options->json)
		TRY(write_json(options, snapshot, &entries));
	else
		write_table(options, snapshot, &entries);
	return fflush(options->output) ? error_system(errno, "cannot write the results") : NULL;
}
