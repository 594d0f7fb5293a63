#include "snapshot/text_report.h"

#include <inttypes.h>

#include "base/text.h"
#include "space/task.h"

static const char *const state_names[TASK_GONE] = {
	[TASK_RUNNING] = "running",
	[TASK_SLEEPING] = "sleeping",
	[TASK_UNINTERRUPTIBLE] = "uninterruptible",
	[TASK_STOPPED] = "stopped",
};

/* One line of a backtrace: a frame, or a function inlined into it. */
struct backtrace_line {
	struct symbol_level place;
	const char *object;
	bool is_inlined;
	bool is_guess;
};

struct line_range {
	size_t first;
	size_t count;
};

struct thread_stack_key {
	WITHOUT_PADDING(uint32_t stack; uint32_t thread; uint32_t state;)
};

/* How often a thread was seen with a stack, in one state. */
struct thread_stack {
	struct thread_stack_key key;
	uint32_t text; /* of its lines; stacks that read alike are shown as one */
	uint64_t count;
	uint64_t text_count; /* of all with that text */
	uint32_t tid;
	uint32_t first_of_name;
};

struct text_report {
	struct catalog *catalog;
	const struct sample_states *states;
	size_t depth;
	uint64_t total;
	TABLE(struct thread_stack) stacks;
	ARRAY(struct backtrace_line) lines;
	ARRAY(struct line_range) lines_by_frame;
	struct names texts;
	ARRAY(uint64_t) text_counts;
};

static void text_report_release(struct text_report *report)
{
	catalog_cleanup(&report->catalog);
	TABLE_RELEASE(&report->stacks);
	free(report->lines.items);
	free(report->lines_by_frame.items);
	names_release(&report->texts);
	free(report->text_counts.items);
}

static struct error *count_samples(void *context, const struct catalog_input *input,
				   const struct log_block *block)
{
	struct text_report *report = context;

	ARRAY_EACH(sample, &input->samples) {
		struct thread_stack_key key = { sample->stack, sample->thread,
						report->states->items[report->total++] };
		struct thread_stack *row;

		TRY(TABLE_INTERN(&report->stacks, key, &row, NULL));
		row->count++;
	}
	return NULL;
}

static struct error *name_frame(struct text_report *report, const struct log_frame *frame)
{
	struct symbolizer *symbolizer = report->catalog->symbolizer;
	struct symbol_place place;

	TRY(symbolizer_resolve(symbolizer, *frame, SYMBOL_LINES, &place));
	TRY(ARRAY_PUSH(&report->lines_by_frame,
		       (struct line_range){ report->lines.count, place.level_count }));
	for (size_t i = 0; i < place.level_count; i++)
		TRY(ARRAY_PUSH(&report->lines,
			       (struct backtrace_line){
				       .place = place.levels[i],
				       .object = symbolizer_object_name(symbolizer, frame->object),
				       .is_inlined = i + 1 < place.level_count,
				       .is_guess = frame->flags & LOG_FRAME_GUESS,
			       }));
	return NULL;
}

static void write_line(const struct backtrace_line *line, size_t number, FILE *out)
{
	fprintf(out, "  #%-2zu ", number);
	text_write(out, line->place.name, "");
	if (line->place.file) {
		fputs(" at ", out);
		text_write(out, line->place.file, "");
		if (line->place.line)
			fprintf(out, ":%u", line->place.line);
	}
	fputs("  [", out);
	text_write(out, line->object, "");
	fprintf(out, "]%s%s\n", line->is_inlined ? " (inlined)" : "",
		line->is_guess ? " (guessed)" : "");
}

static void write_stack(const struct text_report *report, uint32_t id, FILE *out)
{
	size_t number = 0;

	for (; id >= LOG_FIRST_NODE; id = catalog_node(report->catalog, id)->parent) {
		struct line_range range =
			report->lines_by_frame.items[catalog_node(report->catalog, id)->frame];

		for (size_t i = 0; i < range.count; i++, number++) {
			if (number == report->depth) {
				fputs("  ... more frames, beyond --depth\n", out);
				return;
			}
			write_line(&report->lines.items[range.first + i], number, out);
		}
	}
	if (id != LOG_STACK_WHOLE && id != LOG_STACK_GUESSED)
		fputs("  ... its callers could not be found\n", out);
}

static struct error *find_text(struct text_report *report, struct thread_stack *row)
{
	const struct catalog_thread *thread = catalog_thread(report->catalog, row->key.thread);
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	TRY_ALLOC(stream);
	write_stack(report, row->key.stack, stream);
	TRY_ALLOC(fclose(stream) == 0 && text);
	TRY(names_intern(&report->texts, text, &row->text));
	if (row->text == report->text_counts.count)
		TRY(ARRAY_PUSH(&report->text_counts, 0));
	report->text_counts.items[row->text] += row->count;
	row->tid = thread->tid;
	row->first_of_name = thread->first_of_name;
	return NULL;
}

static int most_frequent_first(const void *left, const void *right)
{
	const struct thread_stack *a = left, *b = right;

	return COMPARE(b->text_count, a->text_count)
		       ?: COMPARE(a->text, b->text)
		       ?: COMPARE(a->first_of_name, b->first_of_name) ?: COMPARE(a->tid, b->tid);
}

static void write_threads(const struct text_report *report, const struct thread_stack *group,
			  size_t count, FILE *out)
{
	fputs("  threads:", out);
	for (const struct thread_stack *row = group; row < group + count; row++) {
		if (row == group || row[-1].first_of_name != row->first_of_name) {
			fputs(row == group ? " " : "), ", out);
			text_write(out, catalog_thread(report->catalog, row->key.thread)->name, "");
			fprintf(out, " (%u", row->tid);
		} else if (row[-1].tid != row->tid) {
			fprintf(out, " %u", row->tid);
		}
	}
	fputs(")\n", out);
}

static void write_states(const struct thread_stack *group, size_t count, FILE *out)
{
	uint64_t counts[TASK_GONE] = { 0 };
	const char *separator = "";

	for (size_t i = 0; i < count; i++)
		counts[group[i].key.state] += group[i].count;
	fputs("  state: ", out);
	for (size_t state = 0; state < TASK_GONE; state++) {
		if (!counts[state])
			continue;
		fprintf(out, "%s%s", separator, state_names[state]);
		if (counts[state] != group->text_count)
			fprintf(out, " (%" PRIu64 ")", counts[state]);
		separator = ", ";
	}
	fputc('\n', out);
}

static void write_group(const struct text_report *report, const struct thread_stack *group,
			size_t count, size_t number, FILE *out)
{
	fprintf(out, "%sBacktrace %zu: %" PRIu64 " of %" PRIu64 " (%.1f%%)\n",
		number > 1 ? "\n" : "", number, group->text_count, report->total,
		percent_of(group->text_count, report->total));
	write_threads(report, group, count, out);
	write_states(group, count, out);
	fputs(names_text(&report->texts, group->text), out);
}

struct error *text_report_write(const struct profile_options *log,
				const struct sample_states *states, size_t depth, FILE *out)
{
	SCOPED(text_report) report = { .states = states, .depth = depth };

	TRY(catalog_create(&log->symbols, &report.catalog));
	TRY(load_samples(report.catalog, log, count_samples, &report, NULL));
	for (uint32_t frame = 0; frame < report.catalog->frames.count; frame++)
		TRY(name_frame(&report, catalog_frame(report.catalog, frame)));
	ARRAY_EACH(row, &report.stacks)
		TRY(find_text(&report, row));
	ARRAY_EACH(row, &report.stacks)
		row->text_count = report.text_counts.items[row->text];

	/* From here on the table is only an array. */
	const struct thread_stack *rows = report.stacks.items;

	ARRAY_SORT(&report.stacks, most_frequent_first);
	for (size_t first = 0, end = 0, number = 1; first < report.stacks.count; first = end) {
		while (end < report.stacks.count && rows[end].text == rows[first].text)
			end++;
		write_group(&report, &rows[first], end - first, number++, out);
	}
	return NULL;
}
