#include "profile/filter.h"

#include <fnmatch.h>
#include <strings.h>

#include "base/saturating.h"

enum {
	KERNEL_NAME_LENGTH = 15 /* the kernel cuts the name of a thread to this */
};

void filter_release(struct filter *filter)
{
	free(filter->pids.items);
	free(filter->tids.items);
	free(filter->cpus.items);
	free(filter->process_names.items);
	free(filter->thread_names.items);
	free(filter->focus.items);
	free(filter->ignore.items);
	free(filter->hide.items);
	*filter = (struct filter){ 0 };
}

bool filter_is_set(const struct filter *filter)
{
	return filter->pids.count || filter->tids.count || filter->cpus.count ||
	       filter->process_names.count || filter->thread_names.count ||
	       filter_has_window(filter) || filter->focus.count || filter->ignore.count;
}

void filter_choose_days(struct filter *filter, uint64_t first_unix_ns, uint64_t last_unix_ns)
{
	struct clock_time *from = &filter->from_clock, *to = &filter->to_clock;

	if (from->is_set)
		from->ns = clock_time_within(from, first_unix_ns, last_unix_ns);
	if (to->is_set)
		to->ns = from->is_set ? clock_time_after(to, from->ns)
				      : clock_time_within(to, first_unix_ns, last_unix_ns);
	from->has_day = to->has_day = true;
}

struct filter_window filter_window_of(const struct filter *filter, uint64_t start_unix_ns)
{
	struct filter_window window = { filter->from_ns, filter->to_ns ?: UINT64_MAX };
	struct filter dated = *filter;

	filter_choose_days(&dated, start_unix_ns, start_unix_ns);
	if (dated.from_clock.is_set)
		window.from_ns = saturating_sub(dated.from_clock.ns, start_unix_ns);
	if (dated.to_clock.is_set)
		window.to_ns = saturating_sub(dated.to_clock.ns, start_unix_ns);
	return window;
}

static bool passes_ids(const struct id_list *list, uint32_t id)
{
	return !list->count || id_list_contains(list, id);
}

static bool matches_name(const char *pattern, const char *name)
{
	size_t compared = strlen(name) == KERNEL_NAME_LENGTH ? KERNEL_NAME_LENGTH : SIZE_MAX;

	return !strncasecmp(pattern, name, compared) || !fnmatch(pattern, name, FNM_CASEFOLD);
}

static bool passes_names(const struct name_patterns *patterns, const char *name)
{
	ARRAY_EACH(pattern, patterns)
		if (matches_name(*pattern, name))
			return true;
	return !patterns->count;
}

static bool passes_thread(const struct filter *filter, const struct catalog_thread *thread)
{
	return passes_ids(&filter->pids, thread->pid) && passes_ids(&filter->tids, thread->tid) &&
	       passes_names(&filter->process_names, thread->process_name) &&
	       passes_names(&filter->thread_names, thread->name);
}

/* Returns whether any of the wait is left. */
static bool cut_wait(struct log_sample *wait, struct filter_window window)
{
	uint64_t end_ns = wait->time_ns + MIN(wait->period, UINT64_MAX - wait->time_ns);
	uint64_t from_ns = MAX(wait->time_ns, window.from_ns);
	uint64_t to_ns = MIN(end_ns, window.to_ns);

	if (from_ns >= to_ns)
		return false;
	wait->time_ns = from_ns;
	wait->period = to_ns - from_ns;
	return true;
}

void filter_apply(const struct filter *filter, const struct catalog *catalog,
		  struct catalog_input *input)
{
	/* Matching names is slow, and few threads run at a time. */
	struct {
		uint32_t thread_plus_one;
		bool passes;
	} threads[256] = { 0 };
	bool is_cut[LOG_MOST_EVENTS] = { 0 };
	size_t kept = 0;

	if (!filter_is_set(filter) || !input->samples.count)
		return;

	struct filter_window window = filter_window_of(
		filter, catalog_recording(catalog, input->recording)->header.start_unix_ns);

	for (uint32_t event = 0; filter_has_window(filter) && event < catalog->events.count;
	     event++)
		is_cut[event] = catalog_event_is_wait(catalog, event);
	ARRAY_EACH(sample, &input->samples) {
		size_t slot = sample->thread % COUNT_OF(threads);

		if (threads[slot].thread_plus_one != sample->thread + 1) {
			threads[slot].thread_plus_one = sample->thread + 1;
			threads[slot].passes =
				passes_thread(filter, catalog_thread(catalog, sample->thread));
		}
		if (!threads[slot].passes || !passes_ids(&filter->cpus, sample->cpu))
			continue;
		if (is_cut[sample->event]
			    ? cut_wait(sample, window)
			    : sample->time_ns >= window.from_ns && sample->time_ns < window.to_ns)
			input->samples.items[kept++] = *sample;
	}
	input->samples.count = kept;
}

static struct error *warn_of_name(const char *pattern, bool is_process,
				  const struct catalog *catalog, FILE *messages)
{
	const char *noun = is_process ? "process" : "thread";
	struct nearest_names nearest = { .pattern = pattern };
	AUTO_FREE char *hint = NULL;

	ARRAY_EACH(row, &catalog->threads)
		if (matches_name(pattern, is_process ? row->thread.process_name : row->thread.name))
			return NULL;
	ARRAY_EACH(row, &catalog->threads)
		nearest_names_offer(&nearest,
				    is_process ? row->thread.process_name : row->thread.name);
	TRY_ALLOC(hint = nearest_names_text(&nearest));
	notice(messages, "--%s '%s' matches no %s; %s", noun, pattern, noun,
	       *hint	    ? hint
	       : is_process ? "`pmcprof report --by command` lists them"
			    : "`pmcprof report --by thread` lists them");
	return NULL;
}

struct error *filter_warn(const struct filter *filter, const struct catalog *catalog,
			  FILE *messages)
{
	ARRAY_EACH(pattern, &filter->process_names)
		TRY(warn_of_name(*pattern, true, catalog, messages));
	ARRAY_EACH(pattern, &filter->thread_names)
		TRY(warn_of_name(*pattern, false, catalog, messages));
	return NULL;
}
