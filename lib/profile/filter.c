#include "profile/filter.h"

#include <fnmatch.h>
#include <strings.h>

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
	       filter->process_names.count || filter->thread_names.count || filter->from_ns ||
	       filter->to_ns || filter->focus.count || filter->ignore.count;
}

static bool passes_ids(const struct id_list *list, uint32_t id)
{
	return !list->count || id_list_contains(list, id);
}

static bool passes_names(const struct name_patterns *patterns, const char *name)
{
	ARRAY_EACH(pattern, patterns) {
		size_t compared =
			strlen(name) == KERNEL_NAME_LENGTH ? KERNEL_NAME_LENGTH : SIZE_MAX;

		if (!strncasecmp(*pattern, name, compared) ||
		    !fnmatch(*pattern, name, FNM_CASEFOLD))
			return true;
	}
	return !patterns->count;
}

static bool passes_thread(const struct filter *filter, const struct catalog_thread *thread)
{
	return passes_ids(&filter->pids, thread->pid) && passes_ids(&filter->tids, thread->tid) &&
	       passes_names(&filter->process_names, thread->process_name) &&
	       passes_names(&filter->thread_names, thread->name);
}

static bool passes_moment(const struct filter *filter, const struct log_sample *sample)
{
	return sample->time_ns >= filter->from_ns &&
	       (!filter->to_ns || sample->time_ns < filter->to_ns) &&
	       passes_ids(&filter->cpus, sample->cpu);
}

void filter_apply(const struct filter *filter, const struct catalog *catalog,
		  struct catalog_input *input)
{
	/* Matching names is slow, and few threads run at a time. */
	struct verdict {
		uint32_t thread_plus_one;
		bool passes;
	} verdicts[256] = { 0 };
	size_t kept = 0;

	if (!filter_is_set(filter))
		return;
	ARRAY_EACH(sample, &input->samples) {
		struct verdict *verdict = &verdicts[sample->thread % COUNT_OF(verdicts)];

		if (verdict->thread_plus_one != sample->thread + 1) {
			verdict->thread_plus_one = sample->thread + 1;
			verdict->passes =
				passes_thread(filter, catalog_thread(catalog, sample->thread));
		}
		if (verdict->passes && passes_moment(filter, sample))
			input->samples.items[kept++] = *sample;
	}
	input->samples.count = kept;
}
