#include "count/evlist.h"

#include <errno.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "perf/ring.h"

/* attr.inherit_thread came with Linux 5.13. */
static bool kernel_has_inherit_thread(void)
{
	struct perf_event_attr attr = ring_dummy_attr();

	attr.inherit = attr.inherit_thread = true;

	AUTO_CLOSE int fd = perf_try_open(&attr, &(struct perf_place){ 0, -1, -1, -1 });

	return fd >= 0 || errno != EINVAL;
}

struct error *evlist_prepare(struct evlist *evlist, const struct count_options *options)
{
	const struct event_list *events = options->events;
	struct rlimit descriptors = { INT_MAX };

	getrlimit(RLIMIT_NOFILE, &descriptors);
	*evlist = (struct evlist){
		.options = options,
		.width = events->count + 1,
		.fd_limit = (int)MIN(descriptors.rlim_cur, INT_MAX),
		.starts_at_exec = target_kind(options->target) == TARGET_COMMAND,
		.has_inherit_thread = options->leaves_out_children && kernel_has_inherit_thread(),
		.turn_count = 1,
	};
	TRY_ALLOC(evlist->evsels = calloc(evlist->width, sizeof(*evlist->evsels)));
	for (size_t i = 0; i < events->count; i++) {
		uint32_t type = events->items[i].encodings.items[0].attr.type;

		evlist->evsels[i].is_software =
			type == PERF_TYPE_SOFTWARE || type == PERF_TYPE_TRACEPOINT;
		evlist->evsels[i].lacks_some_cpus = events->items[i].lacks_some_cpus;
	}
	return NULL;
}

void evlist_release(struct evlist *evlist)
{
	for (struct counter_set *set = LIST_FIRST(&evlist->sets), *next; set; set = next) {
		next = LIST_NEXT(set, link);
		counter_set_close(set);
	}
	free(evlist->evsels);
}

void evlist_plan_turns(struct evlist *evlist)
{
	const struct event_list *events = evlist->options->events;
	size_t taken = 0;

	/* A group is never split, even if it is larger than a turn. */
	for (size_t first = 0, end; first < events->count; first = end) {
		size_t size = 0;

		for (end = first; end < events->count && events->items[end].leader == first; end++)
			size += !evlist->evsels[end].is_refused;
		if (taken && size && taken + size > evlist->options->rotation) {
			evlist->turn_count++;
			taken = 0;
		}
		taken += size;
		for (size_t i = first; i < end; i++)
			evlist->evsels[i].turn = evlist->turn_count - 1;
	}
}

static bool has_turn(const struct evlist *evlist, size_t evsel)
{
	return evsel == evlist_clock(evlist) || evlist->evsels[evsel].turn == evlist->turn;
}

/*
 * Enables or disables the groups whose turn it is. The clock, which is the last counter, starts
 * last and stops first, so that our own delays never look like time that an event has missed.
 */
static void control_set(const struct evlist *evlist, const struct counter_set *set, bool with_clock,
			unsigned long request)
{
	size_t count = set->counters.count;

	for (size_t i = 0; i < count; i++) {
		const struct counter_fd *counter =
			&set->counters.items[request == PERF_EVENT_IOC_ENABLE ? i : count - 1 - i];

		if (counter->is_leader && has_turn(evlist, counter->evsel) &&
		    (with_clock || counter->evsel != evlist_clock(evlist)))
			ioctl(counter->fd, request, 0);
	}
}

static void read_counter(struct counter_fd *counter)
{
	struct counter_values values;
	ssize_t size = read(counter->fd, &values, sizeof(values));

	/* A pinned event in PERF_EVENT_STATE_ERROR reads as empty. */
	counter->is_in_error |= size == 0;
	if (size == sizeof(values))
		counter->values = values;
}

/*
 * PERF_EVENT_IOC_ENABLE misses a thread that is being cloned: inherit_event() copies the state
 * first and joins the list of children later. That thread and all its descendants would stay
 * disabled. So on a running thread inherited events are opened enabled, and we subtract a baseline.
 */
static bool opens_enabled(const struct evlist *evlist, const struct counter_set *set)
{
	return set->inheritance != INHERIT_NONE && !evlist->starts_at_exec;
}

void evlist_start(struct evlist *evlist)
{
	evlist->is_counting = evlist->has_started = true;
	if (evlist->starts_at_exec)
		return;
	for (struct counter_set *set = LIST_FIRST(&evlist->sets); set; set = LIST_NEXT(set, link)) {
		if (!opens_enabled(evlist, set)) {
			control_set(evlist, set, true, PERF_EVENT_IOC_ENABLE);
			continue;
		}
		ARRAY_EACH(counter, &set->counters) {
			read_counter(counter);
			counter->baseline = counter->values;
		}
	}
}

void evlist_stop(struct evlist *evlist)
{
	evlist->is_counting = false;
	for (struct counter_set *set = LIST_FIRST(&evlist->sets); set; set = LIST_NEXT(set, link))
		control_set(evlist, set, true, PERF_EVENT_IOC_DISABLE);
}

void evlist_next_turn(struct evlist *evlist)
{
	size_t old_turn = evlist->turn;
	size_t new_turn = (old_turn + 1) % evlist->turn_count;

	/* Set by set, so that no thread goes uncounted while the others are switched. */
	for (struct counter_set *set = LIST_FIRST(&evlist->sets); set; set = LIST_NEXT(set, link)) {
		evlist->turn = old_turn;
		control_set(evlist, set, false, PERF_EVENT_IOC_DISABLE);
		evlist->turn = new_turn;
		control_set(evlist, set, false, PERF_EVENT_IOC_ENABLE);
	}
	evlist->turn = new_turn;
}

void evlist_set_inherit(const struct evlist *evlist, struct perf_event_attr *attr)
{
	attr->inherit = true;
	attr->inherit_thread = evlist->has_inherit_thread;
}

static struct error *open_counter(const struct evlist *evlist, struct counter_set *set,
				  const struct event *event, struct perf_event_attr *attr,
				  struct counter_fd counter, int group_fd)
{
	struct perf_place place = set->place;
	bool is_due = has_turn(evlist, counter.evsel);

	place.group_fd = group_fd;
	counter.is_leader = group_fd < 0;
	attr->sample_period = attr->freq = 0;
	attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr->disabled = counter.is_leader && !(is_due && opens_enabled(evlist, set));
	attr->enable_on_exec =
		counter.is_leader && is_due && evlist->starts_at_exec && !evlist->has_started;
	if (set->inheritance != INHERIT_NONE)
		evlist_set_inherit(evlist, attr);
	if (set->inheritance == INHERIT_STAT) {
		attr->inherit_stat = true;
		ring_apply_format(attr);
	}
	TRY(ARRAY_RESERVE(&set->counters, set->counters.count + 1));
	TRY(perf_open_sparing_fds(event, attr, &place, &counter.fd));
	return ARRAY_PUSH(&set->counters, counter);
}

static bool is_on_all_cpus_alike(const struct event *event)
{
	return event->encodings.count == 1 && !event->lacks_some_cpus;
}

/* A group cannot span hardware PMUs, so with two kinds of core it is one group on each. */
static int find_group_fd(const struct evlist *evlist, const struct counter_set *set, size_t evsel,
			 uint32_t pmu_type)
{
	const struct event *events = evlist->options->events->items;

	ARRAY_EACH(counter, &set->counters) {
		const struct event *leader = &events[counter->evsel];

		if (counter->is_leader && counter->evsel != evsel &&
		    leader->leader == events[evsel].leader &&
		    (counter->pmu_type == pmu_type ||
		     (is_on_all_cpus_alike(leader) && is_on_all_cpus_alike(&events[evsel]))))
			return counter->fd;
	}
	return -1;
}

static struct error *open_evsel(struct evlist *evlist, struct counter_set *set, size_t index)
{
	const struct event *event = &evlist->options->events->items[index];
	struct evsel *evsel = &evlist->evsels[index];

	ARRAY_EACH(encoding, &event->encodings) {
		struct perf_event_attr attr = encoding->attr;

		if (set->place.cpu >= 0 && encoding->cpus.count &&
		    !id_list_contains(&encoding->cpus, set->place.cpu))
			continue;
		if (evsel->lacks_kernel)
			attr.exclude_kernel = attr.exclude_hv = true;
		TRY(open_counter(
			evlist, set, event, &attr,
			(struct counter_fd){ .evsel = index, .pmu_type = encoding->pmu_type },
			find_group_fd(evlist, set, index, encoding->pmu_type)));
		evsel->lacks_kernel = attr.exclude_kernel && !encoding->attr.exclude_kernel;
		evsel->was_opened = true;
	}
	return NULL;
}

static bool is_place_forbidden(const struct perf_place *place)
{
	struct perf_event_attr attr = ring_dummy_attr();
	AUTO_CLOSE int fd = perf_try_open(&attr, place);

	return fd < 0;
}

/* Takes the error, and returns it unless the other events should go on without this one. */
static struct error *handle_refusal(struct evlist *evlist, const struct counter_set *set,
				    size_t index, struct error *refusal)
{
	AUTO(error) *error = refusal;
	struct evsel *evsel = &evlist->evsels[index];
	bool is_forbidden = error->code == EACCES || error->code == EPERM;
	bool is_unsupported = perf_error_is_unsupported(error);

	/* A PMU may not know a CPU that has never been online. */
	if (is_unsupported && set->place.cpu >= 0 &&
	    !id_list_contains(target_online_cpus(evlist->options->target), set->place.cpu))
		return NULL;
	if (!evlist->options->skips_refused || !(is_forbidden || is_unsupported) ||
	    (is_forbidden && is_place_forbidden(&set->place)))
		return TAKE(error);
	evsel->lacks_some_cpus |= evsel->was_opened;
	evsel->is_refused = !evsel->was_opened;
	evsel->refusal = is_forbidden ? COUNT_FORBIDDEN : COUNT_UNSUPPORTED;
	if (is_forbidden && !evlist->has_reported_forbidden) {
		error_print(error, evlist->options->messages);
		evlist->has_reported_forbidden = true;
	}
	return NULL;
}

/*
 * Whether an event's time_enabled may differ from the time that it should count. Among other
 * cases, the kernel drops the last part of it if a child exits while the event has no counter.
 */
static bool needs_clock(const struct evlist *evlist, const struct counter_set *set)
{
	bool has_hardware = false;
	bool lacks_some_cpus = false;

	for (size_t i = 0; i < evlist_clock(evlist); i++) {
		has_hardware |= !evlist->evsels[i].is_software && !evlist->evsels[i].is_refused;
		lacks_some_cpus |= evlist->evsels[i].lacks_some_cpus;
	}
	if (evlist->turn_count > 1)
		return true;
	if (set->place.tid < 0)
		return lacks_some_cpus;
	return set->place.cpu >= 0 || (has_hardware && set->inheritance != INHERIT_NONE);
}

static bool has_groups(const struct event_list *events)
{
	for (size_t i = 0; i < events->count; i++)
		if (events->items[i].leader != i)
			return true;
	return false;
}

static struct error *fill_set(struct evlist *evlist, struct counter_set *set)
{
	struct perf_event_attr dummy = ring_dummy_attr();
	AUTO_CLOSE int uninherited = -1;

	if (opens_enabled(evlist, set) && has_groups(evlist->options->events))
		uninherited = perf_hold_context(set->place.tid);
	for (size_t i = 0; i < evlist_clock(evlist); i++) {
		struct error *error =
			evlist->evsels[i].is_refused ? NULL : open_evsel(evlist, set, i);

		if (error)
			TRY(handle_refusal(evlist, set, i, error));
	}
	if (!needs_clock(evlist, set))
		return NULL;
	return open_counter(evlist, set, &perf_dummy_event, &dummy,
			    (struct counter_fd){ .evsel = evlist_clock(evlist) }, -1);
}

static struct counter_set *create_set(struct evlist *evlist, struct perf_place place,
				      enum count_inheritance inheritance)
{
	struct counter_set *set = calloc(1, sizeof(*set));

	if (set) {
		*set = (struct counter_set){ .place = place, .inheritance = inheritance };
		LIST_INSERT_HEAD(&evlist->sets, set, link);
	}
	return set;
}

struct error *counter_set_open(struct evlist *evlist, struct perf_place place,
			       enum count_inheritance inheritance, struct counter_set **out)
{
	struct counter_set *set = create_set(evlist, place, inheritance);

	*out = NULL;
	TRY_ALLOC(set);

	struct error *error = fill_set(evlist, set);

	if (error) {
		counter_set_close(set);
		return error_unless_place_is_gone(error);
	}
	if (evlist->is_counting)
		control_set(evlist, set, true, PERF_EVENT_IOC_ENABLE);
	*out = set;
	return NULL;
}

bool evlist_group_fits(struct evlist *evlist, size_t leader)
{
	const struct event_list *events = evlist->options->events;
	struct counter_set *set =
		create_set(evlist, (struct perf_place){ 0, -1, -1, -1 }, INHERIT_NONE);
	bool fits = false;

	if (!set)
		return false;
	for (size_t i = leader; i < events->count && events->items[i].leader == leader; i++)
		if (!evlist->evsels[i].is_refused)
			error_absent(open_evsel(evlist, set, i));
	ARRAY_EACH(counter, &set->counters)
		ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
	counter_set_read(set);
	ARRAY_EACH(counter, &set->counters)
		fits |= counter->values.running_ns && !evlist->evsels[counter->evsel].is_software;
	counter_set_close(set);
	return fits;
}

void counter_set_read(struct counter_set *set)
{
	/* The clock first, for the reason given at control_set. */
	for (size_t i = set->counters.count; i-- > 0;)
		read_counter(&set->counters.items[i]);
}

void counter_set_close(struct counter_set *set)
{
	if (!set)
		return;
	LIST_REMOVE(set, link);
	ARRAY_EACH(counter, &set->counters)
		close(counter->fd);
	free(set->counters.items);
	free(set);
}

struct error *counter_sets_open(struct counter_sets *sets, struct evlist *evlist, uint32_t tid,
				const struct id_list *cpus, enum count_inheritance inheritance)
{
	for (size_t i = 0; i < (cpus ? cpus->count : 1); i++) {
		struct perf_place place = { (pid_t)tid, cpus ? (int)cpus->items[i] : -1, -1, -1 };
		struct counter_set *set;

		TRY(counter_set_open(evlist, place, inheritance, &set));
		if (set)
			TRY(ARRAY_PUSH(sets, set));
	}
	return NULL;
}

void counter_sets_close(struct counter_sets *sets)
{
	ARRAY_EACH(set, sets)
		counter_set_close(*set);
	free(sets->items);
	*sets = (struct counter_sets){ 0 };
}
