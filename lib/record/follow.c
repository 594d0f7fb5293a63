#include "record/follow.h"

#include <errno.h>
#include <signal.h>

#include "base/table.h"
#include "target/attach.h"
#include "target/cpuset.h"
#include "target/hotplug.h"
#include "target/threads.h"

enum {
	/* Under constant churn every listing finds new threads. */
	MOST_LISTINGS = 8,
	/* Each hardware event that is sampled CPU-wide takes a second counter. */
	MOST_DOUBLED_COUNTERS = 2,
};

struct followed_thread_key {
	WITHOUT_PADDING(const struct sampling *sampling; uintptr_t tid;)
};

/* A living thread whose side-band records we get. */
struct followed_thread {
	struct followed_thread_key key;
	bool is_sampled;
};

struct follower {
	const struct record_options *options;
	const struct sampled_events *events;
	struct record_rings *rings;
	struct descriptors *descriptors;
	struct hotplug *hotplug;
	struct id_list cpus; /* those that have been online, and within reach, at some time */
	TABLE(struct followed_thread) threads;
	uint64_t exited_threads;
	bool is_cpu_wide[LOG_MOST_EVENTS];
	bool has_told_of_failure;
};

static struct followed_thread *find_thread(const struct follower *follower,
					   const struct sampling *sampling, uint32_t tid)
{
	return TABLE_FIND(&follower->threads, ((struct followed_thread_key){ sampling, tid }));
}

static struct error *note_thread(struct follower *follower, const struct sampling *sampling,
				 uint32_t tid, bool is_sampled, bool *is_new)
{
	struct followed_thread_key key = { sampling, tid };
	struct followed_thread *thread;

	TRY(TABLE_INTERN(&follower->threads, key, &thread, is_new));
	thread->is_sampled |= is_sampled;
	return NULL;
}

static struct error *open_on_thread(struct follower *follower, const struct sampling *sampling,
				    uint32_t tid, bool is_sampled)
{
	struct open_request request = { OPEN_AT_START, sampling, (pid_t)tid,
					is_sampled ? &follower->cpus : NULL, &follower->cpus };
	bool is_new;

	TRY(note_thread(follower, sampling, tid, is_sampled, &is_new));
	return is_new ? descriptors_open(follower->descriptors, &request) : NULL;
}

/* Threads chosen with -t run in code that the other threads of their processes may map. */
static struct error *open_on_siblings(struct follower *follower, const struct sampling *sampling,
				      const struct target_threads *chosen)
{
	AUTO_ARRAY struct id_list pids = { 0 };
	AUTO_ARRAY struct target_threads siblings = { 0 };

	ARRAY_EACH(thread, chosen)
		TRY(id_list_add(&pids, thread->pid));
	for (size_t i = 0, known = 0; i < MOST_LISTINGS && known != follower->threads.count; i++) {
		known = follower->threads.count;
		siblings.count = 0;
		ARRAY_EACH(pid, &pids)
			TRY(threads_add_process(*pid, &siblings));
		ARRAY_EACH(thread, &siblings)
			TRY(open_on_thread(follower, sampling, thread->tid, false));
	}
	return NULL;
}

struct attachment {
	struct follower *follower;
	const struct sampling *sampling;
};

static struct error *attach_thread(void *context, const struct target_thread *thread)
{
	const struct attachment *attachment = context;

	return open_on_thread(attachment->follower, attachment->sampling, thread->tid, true);
}

static struct error *detach_thread(void *context, uint32_t tid)
{
	const struct attachment *attachment = context;
	struct followed_thread_key key = { attachment->sampling, tid };

	descriptors_close_thread(attachment->follower->descriptors, key.sampling, (pid_t)tid);
	TABLE_REMOVE(&attachment->follower->threads, key);
	return NULL;
}

static struct error *open_on_processes(struct follower *follower, const struct sampling *sampling)
{
	struct attachment attachment = { follower, sampling };
	struct attach_options attach = { sampling->target, follower->options->messages,
					 "sampled",	   attach_thread,
					 detach_thread,	   &attachment };
	double reached_share;

	return attach_threads(&attach, &reached_share);
}

static struct error *open_on_threads(struct follower *follower, const struct sampling *sampling)
{
	AUTO_ARRAY struct target_threads threads = { 0 };

	if (target_kind(sampling->target) == TARGET_PROCESSES)
		return open_on_processes(follower, sampling);
	TRY(target_list_threads(sampling->target, &threads));
	ARRAY_EACH(thread, &threads)
		TRY(open_on_thread(follower, sampling, thread->tid, true));
	return target_kind(sampling->target) == TARGET_THREADS
		       ? open_on_siblings(follower, sampling, &threads)
		       : NULL;
}

static struct error *open_sampling(struct follower *follower, const struct sampling *sampling)
{
	size_t count_before = descriptors_count(follower->descriptors);
	struct open_request on_cpus = { OPEN_AT_START, sampling, ALL_THREADS,
					target_cpus(sampling->target), &follower->cpus };

	TRY(sampling_is_per_thread(sampling) ? open_on_threads(follower, sampling)
					     : descriptors_open(follower->descriptors, &on_cpus));
	if (descriptors_count(follower->descriptors) == count_before)
		return error_hint(error_create("%s ended before it could be sampled",
					       target_description(sampling->target)),
				  "to sample a short run, give its command after --");
	return NULL;
}

struct error *follower_create(const struct record_options *options,
			      const struct sampled_events *events, struct record_rings *rings,
			      struct descriptors *descriptors, struct follower **out)
{
	struct follower *follower;
	bool has_cpu_target = false;

	TRY_ALLOC(*out = follower = malloc(sizeof(*follower)));
	*follower = (struct follower){ options, events, rings, descriptors };
	if (!options->sampling_count)
		return NULL;
	ARRAY_EACH(cpu, &events->watched_cpus)
		TRY(id_list_add(&follower->cpus, *cpu));
	for (size_t i = 0; i < options->sampling_count; i++) {
		TRY(open_sampling(follower, &options->samplings[i]));
		has_cpu_target |= !sampling_is_per_thread(&options->samplings[i]);
	}
	return hotplug_create(target_online_cpus(options->samplings->target), has_cpu_target,
			      &follower->hotplug);
}

void follower_destroy(struct follower *follower)
{
	if (!follower)
		return;
	hotplug_cleanup(&follower->hotplug);
	TABLE_RELEASE(&follower->threads);
	free(follower->cpus.items);
	free(follower);
}

/* A refusal in the middle of a recording does not end it: the coverage shows what is missed. */
static void tell_of_failure(struct follower *follower, struct error *failure)
{
	AUTO(error) *error = error_context(failure, "some of the target goes unsampled");

	if (error && !follower->has_told_of_failure && follower->options->messages)
		error_print(error, follower->options->messages);
	follower->has_told_of_failure |= error != NULL;
}

static bool opens_at_fork(const struct follower *follower, const struct sampling *sampling)
{
	ARRAY_EACH(sampled, follower->events)
		if (sampled->sampling == sampling && sampled->is_opened_at_fork)
			return true;
	return false;
}

static struct error *add_new_thread(struct follower *follower, const struct sampling *sampling,
				    uint32_t tid, bool is_sampled)
{
	struct open_request request = { OPEN_AT_FORK, sampling, (pid_t)tid, &follower->cpus };
	bool is_new;

	TRY(note_thread(follower, sampling, tid, is_sampled, &is_new));
	if (is_new && is_sampled && opens_at_fork(follower, sampling))
		tell_of_failure(follower, descriptors_open(follower->descriptors, &request));
	return NULL;
}

struct error *follower_add_thread(struct follower *follower, const struct sampling *sampling,
				  uint32_t tid)
{
	return sampling_is_per_thread(sampling) ? add_new_thread(follower, sampling, tid, true)
						: NULL;
}

bool follower_samples_thread(const struct follower *follower, const struct sampling *sampling,
			     uint32_t tid)
{
	const struct followed_thread *thread = find_thread(follower, sampling, tid);

	return thread && thread->is_sampled;
}

static void forget_thread(struct follower *follower, struct followed_thread_key key)
{
	follower->exited_threads += follower_samples_thread(follower, key.sampling, key.tid);
	descriptors_close_at_exit(follower->descriptors, key.sampling, (pid_t)key.tid);
	TABLE_REMOVE(&follower->threads, key);
}

static bool is_born_into_target(const struct follower *follower, const struct sampling *sampling,
				const struct perf_record *fork)
{
	if (!sampling->leaves_out_children)
		return sampling_follows_new_threads(sampling);
	return sampling_follows_new_threads(sampling) && fork->pid == fork->parent.pid &&
	       follower_samples_thread(follower, sampling, fork->parent.tid);
}

struct error *follower_add_record(struct follower *follower, const struct sampling *sampling,
				  const struct perf_record *record)
{
	if (!sampling_is_per_thread(sampling))
		return NULL;
	if (record->kind == PERF_KIND_FORK)
		return add_new_thread(follower, sampling, record->tid,
				      is_born_into_target(follower, sampling, record));
	if (record->kind == PERF_KIND_EXIT)
		forget_thread(follower, (struct followed_thread_key){ sampling, record->tid });
	/* A thread that runs exec takes over the tid of its process's main thread, which exits. */
	if (record->kind == PERF_KIND_NAME && record->misc & PERF_RECORD_MISC_COMM_EXEC)
		return note_thread(follower, sampling, record->tid,
				   sampling_follows_new_threads(sampling) &&
					   !sampling->leaves_out_children,
				   NULL);
	return NULL;
}

void follower_forget_dead_threads(struct follower *follower)
{
	for (size_t i = follower->threads.count; i-- > 0;) {
		struct followed_thread_key key = follower->threads.items[i].key;

		if (kill((pid_t)key.tid, 0) != 0 && errno == ESRCH)
			forget_thread(follower, key);
	}
}

uint64_t follower_exited_threads(const struct follower *follower)
{
	return follower->exited_threads;
}

int follower_hotplug_fd(const struct follower *follower)
{
	return follower->hotplug ? hotplug_fd(follower->hotplug) : -1;
}

/* Events on threads outlast a CPU's absence, so they are opened only on its first appearance. */
static struct error *open_threads_on_cpu(struct follower *follower, const struct id_list *cpu)
{
	ARRAY_EACH(thread, &follower->threads)
		TRY(descriptors_open(follower->descriptors,
				     &(struct open_request){ OPEN_ON_NEW_CPU, thread->key.sampling,
							     (pid_t)thread->key.tid,
							     thread->is_sampled ? cpu : NULL,
							     cpu }));
	return NULL;
}

static struct error *open_cpu_wide(struct follower *follower, uint32_t event,
				   const struct id_list *cpus)
{
	return descriptors_open(follower->descriptors,
				&(struct open_request){ OPEN_CPU_WIDE,
							follower->events->items[event].sampling,
							ALL_THREADS, cpus, NULL, event });
}

static struct error *open_on_cpu(struct follower *follower, uint32_t cpu)
{
	const struct record_options *options = follower->options;
	struct id_list just_it = { &cpu, 1 };
	bool is_new = !id_list_contains(&follower->cpus, cpu);

	descriptors_close_cpu_wide(follower->descriptors, (int)cpu, SAMPLER_NO_EVENT);
	kernel_walker_renew_cpu(follower->events->kernel_walker, cpu);
	for (size_t i = 0; i < options->sampling_count; i++) {
		const struct sampling *sampling = &options->samplings[i];
		bool is_sampled = target_includes_cpu(sampling->target, cpu);
		struct open_request request = { OPEN_ON_NEW_CPU, sampling, ALL_THREADS,
						is_sampled ? &just_it : NULL, &just_it };

		TRY(record_rings_add_cpu(follower->rings, cpu, is_sampled));
		if (!sampling_is_per_thread(sampling))
			TRY(descriptors_open(follower->descriptors, &request));
	}
	TRY(id_list_add(&follower->cpus, cpu));
	if (is_new)
		TRY(open_threads_on_cpu(follower, &just_it));
	for (uint32_t event = 0; event < follower->events->count; event++) {
		if (!follower->is_cpu_wide[event])
			continue;
		descriptors_mute_threads(follower->descriptors, event);
		TRY(open_cpu_wide(follower, event, &just_it));
	}
	return NULL;
}

struct error *follower_update_cpus(struct follower *follower, bool *has_new_cpu)
{
	const struct hotplug_changes *changes;

	TRY(hotplug_update(follower->hotplug, &changes));
	ARRAY_EACH(change, changes) {
		notice(follower->options->messages, "CPU %u %s", change->cpu,
		       change->is_online ? "came online: following it from now on"
					 : "went offline");
		if (change->is_online)
			tell_of_failure(follower, open_on_cpu(follower, change->cpu));
		*has_new_cpu |= change->is_online;
	}
	return NULL;
}

struct error *follower_follow_affinity(struct follower *follower, bool *has_new_cpu)
{
	AUTO_ARRAY struct id_list unwatched = { 0 };
	AUTO_ARRAY struct id_list reached = { 0 };

	if (!follower->threads.count)
		return NULL;
	ARRAY_EACH(cpu, target_online_cpus(follower->options->samplings->target))
		if (!id_list_contains(&follower->cpus, *cpu))
			TRY(ARRAY_PUSH(&unwatched, *cpu));
	for (size_t i = 0; i < follower->threads.count && reached.count < unwatched.count; i++)
		TRY(cpuset_add_affinity(follower->threads.items[i].key.tid, &unwatched, &reached));
	ARRAY_EACH(cpu, &reached)
		tell_of_failure(follower, open_on_cpu(follower, *cpu));
	if (reached.count)
		notice(follower->options->messages,
		       "the target's cpuset has grown: following %zu more CPU%s from now on",
		       reached.count, reached.count == 1 ? "" : "s");
	*has_new_cpu |= reached.count > 0;
	return NULL;
}

static bool may_sample_cpu_wide(const struct follower *follower, const struct sampled_event *leader)
{
	size_t counters = 0;

	ARRAY_EACH(sampled, follower->events)
		counters += sampled_event_needs_counter(sampled);
	/* A group's readings, like waits, are differences between the samples of one thread. */
	return !follower->options->stays_per_thread &&
	       sampling_follows_new_threads(leader->sampling) && !leader->member_count &&
	       !leader->is_off_cpu && !leader->is_opened_at_fork &&
	       (!sampled_event_needs_counter(leader) || counters <= MOST_DOUBLED_COUNTERS);
}

void follower_sample_cpu_wide(struct follower *follower, uint32_t event)
{
	const struct sampled_event *leader = &follower->events->items[event];

	if (follower->is_cpu_wide[event] || !may_sample_cpu_wide(follower, leader))
		return;
	if (!error_absent(open_cpu_wide(follower, event, &follower->cpus))) {
		descriptors_close_cpu_wide(follower->descriptors, -1, event);
		return;
	}
	follower->is_cpu_wide[event] = true;
	descriptors_mute_threads(follower->descriptors, event);
	notice(follower->options->messages,
	       "the target's threads end before their samples are due: now sampling %s on whole "
	       "CPUs, and keeping only the target's samples (--per-thread prevents this)",
	       leader->event->name);
}
