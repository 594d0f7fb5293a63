#include "probe/calls.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/text.h"
#include "probe/counters.h"
#include "probe/output.h"
#include "target/control.h"

struct calls_session {
	const struct calls_options *options;
	struct target *target;
	/* A live thread of each process: the main one if possible. */
	struct target_threads processes;
	struct probe_objects objects;
	struct traced_functions traced;
	struct tracer *tracer;
	struct thread_counters *counters;
	struct control *control;
	int signal_fd;
	struct call_totals totals;
	struct probe_cost cost;
	uint64_t start_ns;
	bool has_written;
};

static void calls_session_release(struct calls_session *session)
{
	control_cleanup(&session->control);
	thread_counters_cleanup(&session->counters);
	tracer_cleanup(&session->tracer);
	call_totals_release(&session->totals);
	traced_functions_release(&session->traced);
	probe_objects_release(&session->objects);
	free(session->processes.items);
	cleanup_close(&session->signal_fd);
	target_cleanup(&session->target);
}

static struct error *check_options(const struct calls_options *options)
{
	const struct target_options *target = &options->target;

	if (target->all_cpus || target->cpus.count || target->cgroup)
		return error_hint(error_usage("calls cannot trace CPUs or a cgroup: it must know "
					      "the programs beforehand"),
				  "name the processes with -p, or give a command");
	if (options->events.count > PROBE_MOST_EVENTS)
		return error_usage("calls counts at most %d events", PROBE_MOST_EVENTS);
	return NULL;
}

/* A main thread that has exited stays as a zombie, without memory. */
static bool has_memory(uint32_t tid)
{
	char path[32], first_letter;

	snprintf(path, sizeof(path), "/proc/%u/exe", tid);
	return readlink(path, &first_letter, 1) > 0;
}

static struct error *list_processes(struct calls_session *session)
{
	AUTO_ARRAY struct target_threads threads = { 0 };
	uint32_t last_pid = 0;

	TRY(target_list_threads(session->target, &threads));
	ARRAY_EACH(thread, &threads) {
		bool is_known = thread->pid == last_pid;

		for (size_t i = 0; !is_known && i < session->processes.count; i++)
			is_known = session->processes.items[i].pid == thread->pid;
		if (has_memory(thread->pid))
			thread->tid = thread->pid;
		if (is_known || !has_memory(thread->tid))
			continue;
		TRY(ARRAY_PUSH(&session->processes, *thread));
		last_pid = thread->pid;
	}
	return session->processes.count ? NULL : error_create("the target runs no program");
}

static struct error *find_functions(struct calls_session *session)
{
	const struct calls_options *options = session->options;

	if (target_kind(session->target) == TARGET_COMMAND)
		TRY(probe_objects_add_program(&session->objects, target_program(session->target)));
	else
		ARRAY_EACH(process, &session->processes)
			TRY(probe_objects_add_mapped(&session->objects, process->tid));
	TRY(probe_objects_choose(&session->objects, options->objects, options->object_count));
	return traced_functions_find(&session->traced, options);
}

static struct error *load_tracer(struct calls_session *session)
{
	const struct calls_options *options = session->options;
	uint32_t spare_function = session->traced.functions.count;
	struct tracer_options wanted = {
		.function_count = spare_function + 1,
		.event_count = options->events.count,
		.per_thread = options->per_thread,
		.may_use_uprobe_multi = true,
		.tids = &options->target.tids,
	};

	ARRAY_EACH(process, &session->processes) {
		wanted.may_use_uprobe_multi &= process->tid == process->pid;
		if (options->per_thread || options->events.count || wanted.tids->count)
			TRY(tracer_check_namespace(process->tid));
	}
	TRY(tracer_create(&wanted, &session->tracer));
	TRY(probe_cost_measure(session->tracer, spare_function, &session->cost));
	TRY(tracer_configure(session->tracer, &wanted));
	if (options->events.count)
		TRY(thread_counters_create(session->tracer, &options->events, &session->counters));
	return NULL;
}

static struct error *attach(struct calls_session *session)
{
	AUTO_ARRAY struct uprobes probes = { 0 };

	for (size_t i = 0; i < session->objects.count; i++) {
		const struct probe_object *object = &session->objects.items[i];

		TRY(probe_set_list(&session->traced.probes, i, &probes));
		ARRAY_EACH(process, &session->processes)
			TRY(error_context(
				tracer_attach(session->tracer, process->tid, object->fd, &probes),
				"cannot trace %s in process %u", object->name, process->pid));
	}
	ARRAY_EACH(process, &session->processes)
		if (process->tid != process->pid)
			notice(session->options->messages,
			       "process %u has lost its main thread, and is traced only as long as "
			       "thread %u lives",
			       process->pid, process->tid);
	return NULL;
}

/* After target_create, so that a command does not inherit the blocked signal. */
static struct error *listen_for_orders(struct calls_session *session)
{
	const struct calls_options *options = session->options;
	const char *path = options->control;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	session->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (session->signal_fd < 0)
		return error_system(errno, "cannot wait for SIGUSR1");
	if (!path && !options->target.command && control_has_terminal())
		path = "-";
	return path ? control_create(path, options->messages, &session->control) : NULL;
}

static struct error *start(struct calls_session *session)
{
	size_t count = session->traced.functions.count;

	/* For a command, PROBE_START does this at its first instruction, so the exec is not
	 * counted. */
	if (target_kind(session->target) != TARGET_COMMAND)
		session->tracer->control->is_running = true;
	notice(session->options->messages,
	       "tracing %s function%s; the probes add %s to %s to each call, partly within its time",
	       text_count(count).text, count == 1 ? "" : "s",
	       text_duration(session->cost.least_ns).text,
	       text_duration(session->cost.most_ns).text);
	session->start_ns = clock_now_ns();
	return target_start(session->target);
}

static struct error *update_totals(struct calls_session *session)
{
	const struct tracer *tracer = session->tracer;
	size_t function_count = tracer->control->function_count;
	size_t shared_count = tracer->control->shard_count * function_count;
	size_t row_count = tracer_row_count(tracer);

	for (size_t i = 0; i < row_count; i++) {
		const volatile struct probe_row *row = &tracer->rows[i];
		struct call_total_key key = { .tid = __atomic_load_n(&row->tid, __ATOMIC_ACQUIRE) };

		key.function = key.tid ? row->function : i % function_count;
		if ((key.tid || i < shared_count) && key.function < session->traced.functions.count)
			TRY(call_totals_update(&session->totals, i, key, row));
	}
	return NULL;
}

static struct error *write_snapshot(struct calls_session *session, bool is_last)
{
	struct calls_snapshot snapshot = {
		.totals = &session->totals,
		.functions = session->traced.functions.items,
		.cost = session->cost,
		.elapsed_ns = clock_now_ns() - session->start_ns,
		.is_last = is_last,
		.is_only = is_last && !session->has_written,
	};

	session->has_written = true;
	return calls_write(session->options, &snapshot);
}

/* Each control command is answered by a snapshot, so a script knows when it has taken effect. */
static struct error *apply_order(struct calls_session *session, enum order order)
{
	if (order == ORDER_QUIT) {
		target_stop(session->target);
		return NULL;
	}
	if (order == ORDER_RESET || (order == ORDER_RESUME && session->totals.is_paused))
		session->tracer->control->since_ns = clock_now_ns();
	TRY(update_totals(session));
	if (order == ORDER_PAUSE || order == ORDER_RESUME)
		session->totals.is_paused = order == ORDER_PAUSE;
	if (order == ORDER_RESET)
		call_totals_reset(&session->totals);
	return write_snapshot(session, false);
}

static struct error *await_orders(struct calls_session *session, uint64_t until_ns,
				  struct orders *orders)
{
	struct pollfd waits[] = {
		{ session->control ? control_fd(session->control) : -1, POLLIN },
		{ session->signal_fd, POLLIN },
		{ target_fd(session->target), POLLIN },
	};
	struct signalfd_siginfo signal;

	poll(waits, COUNT_OF(waits), clock_ms_until(until_ns));
	if (waits[0].revents)
		TRY(control_read(session->control, orders));
	if (read(session->signal_fd, &signal, sizeof(signal)) > 0)
		TRY(ARRAY_PUSH(orders, ORDER_SNAPSHOT));
	return NULL;
}

static struct error *watch(struct calls_session *session)
{
	uint64_t interval_ns = session->options->interval_ns;
	uint64_t next_ns = interval_ns ? session->start_ns + interval_ns : UINT64_MAX;
	AUTO_ARRAY struct orders orders = { 0 };

	while (!target_is_over(session->target)) {
		uint64_t now_ns = clock_now_ns();

		if (interval_ns && now_ns >= next_ns) {
			next_ns += ((now_ns - next_ns) / interval_ns + 1) * interval_ns;
			TRY(apply_order(session, ORDER_SNAPSHOT));
		}
		orders.count = 0;
		TRY(await_orders(session, next_ns, &orders));
		ARRAY_EACH(order, &orders)
			TRY(apply_order(session, *order));
	}
	return NULL;
}

static void warn_of_gaps(const struct calls_session *session)
{
	const volatile struct probe_control *control = session->tracer->control;
	FILE *messages = session->options->messages;
	uint64_t cut_count = 0;

	ARRAY_EACH(entry, &session->totals.entries)
		cut_count += entry->sums.cut;
	if (cut_count)
		notice(messages,
		       "calls whose time is cut short, because they ended in an indirect jump or on "
		       "another stack: %s",
		       text_count(cut_count).text);
	if (control->untimed_calls)
		notice(messages,
		       "calls whose time went to their callers, because they were over %d traced calls "
		       "deep or the kernel had no memory: %s",
		       PROBE_DEEPEST, text_count(control->untimed_calls).text);
	if (control->uncounted_calls)
		notice(messages,
		       "calls whose events are missing, because their thread's counters could not be "
		       "opened or read: %s",
		       text_count(control->uncounted_calls).text);
	if (control->has_forked)
		notice(messages, "the target started other processes, whose calls are not counted: "
				 "trace those with -p");
	if (control->has_lost_main_thread && !session->tracer->attachments.uses_uprobe_multi)
		notice(messages,
		       "calls after the main thread's exit are missing: use Linux 6.10 or "
		       "later, or trace again with -p");
}

/* The probes are removed before we wait for the command, which may take long. */
static struct error *trace(struct calls_session *session)
{
	struct error *error = watch(session);

	session->tracer->control->is_running = false;
	control_cleanup(&session->control);
	session->control = NULL;
	if (!error)
		error = update_totals(session) ?: write_snapshot(session, true);
	warn_of_gaps(session);
	attachments_release(&session->tracer->attachments);
	return error;
}

struct error *calls_run(const struct calls_options *options, int *status)
{
	SCOPED(calls_session) session = { options, .signal_fd = -1 };

	session.traced = traced_functions_empty(&session.objects);
	TRY(check_options(options));
	TRY(tracer_check_privilege());
	TRY(target_create(&options->target, &session.target));
	TRY(listen_for_orders(&session));
	TRY(list_processes(&session));
	TRY(find_functions(&session));
	TRY(load_tracer(&session));
	TRY(attach(&session));
	TRY(start(&session));

	struct error *error = trace(&session);

	*status = target_finish(session.target);
	return error;
}
