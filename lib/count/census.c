#include "count/census.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "base/table.h"
#include "count/family.h"
#include "count/lineage.h"
#include "target/threads.h"

enum {
	SMALLEST_EXIT_RING_BYTES = 8 << 10
};

struct member {
	struct target_thread thread;
	struct family *family; /* or NULL */
	bool is_root;
	bool lacks_counters;
	bool has_exited;
	size_t report_count;
	uint64_t missed_ns;
	struct banks own_banks;
	struct reading *last;	/* as of the last read */
	struct reading final[]; /* complete once it has retired */
};

struct member_row {
	uint32_t tid;
	struct member *member;
};

struct process {
	uint32_t pid;
	size_t member_count;
	struct reading *sums;
};

struct census {
	struct meter *meter;
	bool has_own_counters;
	bool is_system_wide;
	struct feed_options exit_rings; /* no size: exits are not reported */
	struct lineage lineage;
	struct taps system_taps;
	ARRAY(struct family *) families;
	struct table members;
	struct table processes; /* for tells_exits */
	ARRAY(struct member *) retired;
	struct id_list changed; /* members that were born or exited in this update */
	struct exit_reports reports;
	uint64_t told_lost;
};

static struct member *find_member(const struct census *census, uint32_t tid)
{
	const struct member_row *row = table_find(&census->members, &tid);

	return row ? row->member : NULL;
}

static struct member *member_at(const struct census *census, size_t index)
{
	return ((struct member_row *)table_row(&census->members, index))->member;
}

static void member_destroy(struct member *member)
{
	banks_close(&member->own_banks);
	free(member);
}

DEFINE_AUTO(member)

static struct error *choose_ways(struct census *census, int poll_fd)
{
	const struct count_options *options = census->meter->options;
	enum target_kind kind = target_kind(options->target);
	AUTO_ARRAY struct target_threads roots = { 0 };
	bool is_all_software = true;

	census->is_system_wide = kind == TARGET_CPUS || kind == TARGET_CGROUP;
	census->has_own_counters = true;
	if (census->is_system_wide || kind == TARGET_THREADS ||
	    !family_reports_work(options->target))
		return NULL;
	census->has_own_counters = options->split == COUNT_PER_THREAD &&
				   (kind != TARGET_COMMAND || options->is_read_early);
	TRY(target_list_thread_ids(options->target, &roots));
	for (size_t i = 0; i < options->events->count; i++)
		is_all_software &= census->meter->columns[i].is_software ||
				   census->meter->columns[i].is_refused;

	size_t size_bytes = family_ring_bytes(census->meter, roots.count);

	if (census->has_own_counters && (!is_all_software || size_bytes < SMALLEST_EXIT_RING_BYTES))
		return NULL;
	census->exit_rings = (struct feed_options){ poll_fd, options->tells_exits, size_bytes };
	return NULL;
}

struct error *census_create(struct meter *meter, int poll_fd, struct census **out)
{
	const struct count_options *options = meter->options;
	struct census *census;

	TRY_ALLOC(*out = census = calloc(1, sizeof(*census)));
	census->meter = meter;
	census->members = TABLE_OF(uint32_t, struct member_row);
	census->processes = TABLE_OF(uint32_t, struct process);
	TRY(choose_ways(census, poll_fd));
	TRY(lineage_prepare(&census->lineage, options->target, poll_fd,
			    census->has_own_counters || options->tells_exits));
	if (!census->is_system_wide)
		return NULL;
	return lineage_follow(&census->lineage, meter,
			      (struct perf_place){ -1, -1, target_cgroup_fd(options->target), -1 },
			      &census->system_taps);
}

bool census_inherits_counters(const struct census *census)
{
	return census->exit_rings.size_bytes;
}

void census_destroy(struct census *census)
{
	for (size_t i = 0; i < census->members.count; i++)
		member_destroy(member_at(census, i));
	for (size_t i = 0; i < census->processes.count; i++)
		free(((struct process *)table_row(&census->processes, i))->sums);
	ARRAY_EACH(member, &census->retired)
		member_destroy(*member);
	ARRAY_EACH(family, &census->families)
		family_destroy(*family);
	taps_release(&census->system_taps);
	lineage_release(&census->lineage);
	table_release(&census->members);
	table_release(&census->processes);
	free(census->families.items);
	free(census->retired.items);
	free(census->changed.items);
	free(census->reports.items);
	free(census);
}

static struct error *add_member(struct census *census, const struct target_thread *thread,
				struct member **out)
{
	size_t width = census->meter->width;
	AUTO(member) *member = calloc(1, sizeof(*member) + 2 * width * sizeof(struct reading));
	uint32_t row;

	TRY_ALLOC(member);
	*member = (struct member){ .thread = *thread, .last = member->final + width };

	member->lacks_counters = census->has_own_counters;
	if (census->meter->options->tells_exits) {
		TRY(table_intern(&census->processes, &thread->pid, &row, NULL));

		struct process *process = table_row(&census->processes, row);

		TRY_ALLOC(process->sums = process->sums ?: calloc(width, sizeof(struct reading)));
		process->member_count++;
	}
	TRY(table_intern(&census->members, &thread->tid, &row, NULL));

	*out = ((struct member_row *)table_row(&census->members, row))->member = TAKE(member);
	return NULL;
}

static struct error *open_own_banks(struct census *census, struct member *member)
{
	const struct target *target = census->meter->options->target;
	bool is_anywhere = target_cpus(target)->count == target_online_cpus(target)->count;

	member->lacks_counters = false;
	return banks_open(&member->own_banks, census->meter, member->thread.tid,
			  is_anywhere ? NULL : target_cpus(target), BANK_ALONE);
}

struct error *census_add_root(struct census *census, const struct target_thread *given)
{
	struct target_thread thread = *given;
	struct family *family;
	struct member *member;

	if (find_member(census, thread.tid) || (!*thread.name && !threads_describe(&thread)))
		return NULL;
	TRY(ARRAY_RESERVE(&census->families, census->families.count + 1));
	TRY(family_create(census->meter, thread.tid, &family));
	census->families.items[census->families.count++] = family;
	TRY(add_member(census, &thread, &member));
	member->family = family;
	member->is_root = true;
	if (census->has_own_counters)
		TRY(open_own_banks(census, member));
	if (census->exit_rings.size_bytes)
		TRY(family_ask_for_reports(family, census->meter, &census->exit_rings));
	if (census->is_system_wide)
		return NULL;
	return lineage_follow(&census->lineage, census->meter,
			      (struct perf_place){ (pid_t)thread.tid, -1, -1, -1 }, &family->taps);
}

static void forget_member(struct census *census, struct member *member)
{
	struct process *process = table_find(&census->processes, &member->thread.pid);

	if (process)
		process->member_count--;
	table_remove(&census->members, &member->thread.tid);
	member_destroy(member);
}

struct error *census_remove_root(struct census *census, uint32_t tid)
{
	size_t index = census->families.count;

	while (index && census->families.items[index - 1]->tid != tid)
		index--;
	if (!index--)
		return NULL;

	struct family *family = census->families.items[index];

	/* Births that were still on their way would give us members whose exits we never see. */
	taps_release(&family->taps);
	TRY(census_update(census));
	for (size_t i = census->members.count; family->living_descendants && i-- > 0;)
		if (member_at(census, i)->family == family)
			forget_member(census, member_at(census, i));

	struct member *root = find_member(census, tid);

	if (root)
		forget_member(census, root);
	family_destroy(family);
	census->families.items[index] = census->families.items[--census->families.count];
	return NULL;
}

static bool is_reported(const struct member *member)
{
	return !member->is_root && member->family && member->family->feeds.count;
}

static bool has_all_reports(const struct member *member)
{
	return is_reported(member) && member->report_count >= member->family->feeds.count;
}

/* Its counts so far. */
static void read_member(const struct census *census, const struct member *member,
			struct reading *readings)
{
	const struct meter *meter = census->meter;

	memset(readings, 0, meter->width * sizeof(*readings));
	banks_add_to(meter, member->own_banks.items, member->own_banks.count, readings);
	for (size_t i = 0; i < meter->width; i++)
		readings[i].missed_ns = member->missed_ns;
	if (member->is_root && !census->has_own_counters) {
		banks_add_to(meter, member->family->banks.items, member->family->banks.count,
			     readings);
		readings_subtract(meter, readings, member->family->reported);
	}
}

static struct error *tell_if_process_exited(struct census *census, const struct member *member)
{
	const struct count_options *options = census->meter->options;
	struct process *process = table_find(&census->processes, &member->thread.pid);

	if (!process)
		return NULL;
	readings_add(census->meter, process->sums, member->final);
	if (--process->member_count)
		return NULL;

	AUTO_FREE struct reading *sums = process->sums;

	table_remove(&census->processes, &member->thread.pid);
	for (size_t i = 0; i < options->events->count; i++) {
		struct count count = reading_scale(census->meter, i, &sums[i]);
		struct log_count told = { options->events->items[i].name, LOG_COUNT_EXIT,
					  member->thread.pid, LOG_NO_CPU, .value = count.value };

		if (count.state >= COUNT_IDLE && census->meter->has_started)
			TRY(options->listener(options->context, &told));
	}
	return NULL;
}

/* Whether nothing more can be learnt about it. */
static bool is_finished(const struct census *census, const struct member *member)
{
	if (is_reported(member))
		return has_all_reports(member);
	/* Without counters of its own, a root has what its descendants leave over. */
	return member->has_exited && (!member->is_root || census->has_own_counters ||
				      !member->family->living_descendants);
}

static struct error *retire(struct census *census, struct member *retiring)
{
	AUTO(member) *member = retiring;
	struct family *family = member->family;

	table_remove(&census->members, &member->thread.tid);
	if (has_all_reports(member)) {
		readings_settle(census->meter, member->final);
		readings_add(census->meter, family->reported, member->final);
	} else {
		read_member(census, member, member->final);
	}
	banks_close(&member->own_banks);
	if (family && !member->is_root && !--family->living_descendants)
		TRY(ARRAY_PUSH(&census->changed, family->tid));
	TRY(tell_if_process_exited(census, member));
	if (census->meter->options->split != COUNT_PER_THREAD || !census->meter->has_started)
		return NULL;
	TRY(ARRAY_PUSH(&census->retired, member));
	member = NULL;
	return NULL;
}

static void join_family(struct member *member, struct family *family)
{
	member->family = family;
	if (family)
		family->living_descendants++;
}

static struct error *apply_birth(struct census *census, const struct change *change)
{
	const struct count_options *options = census->meter->options;

	struct member *member = find_member(census, change->thread.tid);
	struct target_thread thread = change->thread;

	if (target_kind(options->target) == TARGET_THREADS || (member && !member->has_exited) ||
	    (options->leaves_out_children && thread.pid == thread.tid))
		return NULL;
	if (member)
		TRY(retire(census, member));

	const struct member *parent = find_member(census, change->parent_tid);

	if (parent)
		memcpy(thread.name, parent->thread.name, sizeof(thread.name));
	TRY(add_member(census, &thread, &member));
	join_family(member, parent ? parent->family : NULL);
	return ARRAY_PUSH(&census->changed, thread.tid);
}

static struct error *apply_change(void *context, const struct change *change)
{
	struct census *census = context;
	struct member *member = find_member(census, change->thread.tid);

	if (change->type == PERF_RECORD_FORK)
		return apply_birth(census, change);
	if (!member)
		return NULL;
	if (change->type == PERF_RECORD_COMM) {
		memcpy(member->thread.name, change->thread.name, sizeof(member->thread.name));
		return NULL;
	}
	member->has_exited = true;
	return ARRAY_PUSH(&census->changed, member->thread.tid);
}

static struct error *apply_report(struct census *census, const struct exit_report *report)
{
	struct member *member = find_member(census, report->thread.tid);

	/* It may have retired with the counts of its own counters. */
	if (!member && census->has_own_counters)
		return NULL;
	/* The record of its birth was lost, and its name with it. */
	if (!member)
		TRY(add_member(census, &report->thread, &member));
	assert(member);
	if (!member->family)
		join_family(member, report->family);
	if (member->is_root)
		return NULL;
	reading_add_slot(&member->final[report->column], &report->values);
	member->report_count++;
	member->has_exited = true;
	return has_all_reports(member) ? ARRAY_PUSH(&census->changed, member->thread.tid) : NULL;
}

static struct error *welcome(struct census *census, struct member *member)
{
	const struct target_thread *thread = &member->thread;

	TRY(open_own_banks(census, member));
	if (census->meter->is_counting && member->own_banks.count == 1 &&
	    member->own_banks.items[0]->place.cpu < 0)
		member->missed_ns =
			file_read_number(0, "/proc/%u/task/%u/schedstat", thread->pid, thread->tid);
	return NULL;
}

struct error *census_update(struct census *census)
{
	/* Reports first: all that came before one of them is then in the lineage's rings. */
	census->reports.count = census->changed.count = 0;
	for (size_t i = 0; census->exit_rings.size_bytes && i < census->families.count; i++)
		TRY(family_collect(census->families.items[i], &census->reports,
				   &census->lineage.lost));
	TRY(lineage_replay(&census->lineage, apply_change, census));
	ARRAY_EACH(report, &census->reports)
		TRY(apply_report(census, report));
	for (size_t i = 0; i < census->changed.count; i++) {
		struct member *member = find_member(census, census->changed.items[i]);

		if (member && is_finished(census, member))
			TRY(retire(census, member));
		else if (member && member->lacks_counters && !member->has_exited)
			TRY(welcome(census, member));
	}
	return NULL;
}

static void warn_of_gaps(struct census *census)
{
	FILE *messages = census->meter->options->messages;

	if (census->lineage.lost > census->told_lost)
		notice(messages,
		       "%" PRIu64
		       " records of threads were lost: some counts may be missing, or in the first thread's row",
		       census->lineage.lost - census->told_lost);
	census->told_lost = census->lineage.lost;
	ARRAY_EACH(family, &census->families)
		if (!census->has_own_counters && (*family)->living_descendants)
			notice(messages,
			       "threads that still run (%zu) are counted in the row of thread %u; -I keeps them apart",
			       (*family)->living_descendants, (*family)->tid);
}

static struct error *visit_member(struct census *census, struct member *member,
				  const struct reading *now, enum count_span span,
				  census_visitor *visit, void *context)
{
	struct reading shown[EVENT_MOST_IN_LIST + 1];

	readings_over(census->meter, span, now, member->last, shown);
	return visit(context, &member->thread, shown);
}

struct error *census_read(struct census *census, enum count_span span, census_visitor *visit,
			  void *context)
{
	struct reading now[EVENT_MOST_IN_LIST + 1];

	warn_of_gaps(census);
	/* Once reports have been lost, waiting for them would keep dead threads for ever. */
	for (size_t i = census->members.count;
	     census->has_own_counters && census->lineage.lost && i-- > 0;)
		if (member_at(census, i)->has_exited)
			TRY(retire(census, member_at(census, i)));
	for (size_t i = 0; i < census->members.count; i++) {
		read_member(census, member_at(census, i), now);
		TRY(visit_member(census, member_at(census, i), now, span, visit, context));
	}
	ARRAY_EACH(member, &census->retired)
		TRY(visit_member(census, *member, (*member)->final, span, visit, context));
	while (span == COUNT_SINCE_LAST_READ && census->retired.count)
		member_destroy(census->retired.items[--census->retired.count]);
	return NULL;
}
