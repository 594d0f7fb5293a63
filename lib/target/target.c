#include "target/target.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/file.h"
#include "target/cgroup.h"
#include "target/child.h"
#include "target/hotplug.h"
#include "target/processes.h"
#include "target/threads.h"

enum {
	/* How often we check what has no pidfd: threads, and processes before Linux 5.3. */
	POLL_INTERVAL_MS = 20,
	MOST_DESCRIBED_IDS = 8,
};

struct target {
	const struct target_options *options;
	enum target_kind kind;
	char *description;
	struct id_list ids; /* of the processes or threads */
	struct id_list online_cpus;
	struct id_list present_cpus;
	char *cgroup_path;
	int cgroup_fd;
	struct child child;

	int poll_fd;
	int signal_fd;
	int timer_fd;
	int stop_fd;
	int child_fd;	      /* -1 without pidfd */
	size_t ended_count;   /* of the processes or threads: the first that may still live */
	int member_fd;	      /* a pidfd for that one, or -1 */
	uint64_t deadline_ns; /* or 0 */

	atomic_bool is_stopped;
	bool is_over;
	bool was_signalled;
	bool child_has_signal; /* the terminal sent it to the whole process group */
};

void target_options_release(struct target_options *options)
{
	free(options->pids.items);
	free(options->names.items);
	free(options->tids.items);
	free(options->cpus.items);
}

static bool chooses_cpus(const struct target_options *options)
{
	return options->all_cpus || options->cpus.count || options->cgroup;
}

static bool chooses_processes(const struct target_options *options)
{
	return options->pids.count || options->names.count;
}

bool target_options_are_set(const struct target_options *options)
{
	return options->command || chooses_processes(options) || options->tids.count ||
	       chooses_cpus(options);
}

static struct error *choose_kind(const struct target_options *options, enum target_kind *kind)
{
	if (options->has_tree && !chooses_processes(options))
		return error_hint(error_usage("--tree goes with -p or --name"),
				  options->command && !options->tids.count && !chooses_cpus(options)
					  ? "leave it out: a command's children are always measured"
					  : "name the process whose descendants you want");
	if (!target_options_are_set(options))
		return error_hint(
			error_usage("nothing to measure"),
			"give a command after --, or -p PID, --name NAME, -t TID, -a, -C CPULIST or --cgroup PATH");
	if (chooses_processes(options) + !!options->tids.count + chooses_cpus(options) > 1)
		return error_hint(
			error_usage("more than one kind of target"),
			"choose processes (-p, --name), threads (-t), or CPUs (-a, -C, --cgroup)");
	*kind = options->cgroup		     ? TARGET_CGROUP
		: chooses_cpus(options)	     ? TARGET_CPUS
		: chooses_processes(options) ? TARGET_PROCESSES
		: options->tids.count	     ? TARGET_THREADS
					     : TARGET_COMMAND;
	return NULL;
}

static struct error *check_cpus(struct target *target)
{
	const struct id_list *chosen = &target->options->cpus;
	SCOPED(buffer) online = { 0 };

	/* Some sandboxes show only the CPUs that are online. */
	error_absent(hotplug_read_cpus("present", &online, &target->present_cpus));
	TRY(hotplug_read_cpus("online", &online, &target->online_cpus));
	ARRAY_EACH(cpu, &target->online_cpus)
		TRY(id_list_add(&target->present_cpus, *cpu));
	ARRAY_EACH(cpu, chosen)
		if (!id_list_contains(&target->online_cpus, *cpu))
			return error_hint(error_create("CPU %u is offline or does not exist", *cpu),
					  "choose among %s", (char *)online.bytes);
	return NULL;
}

static bool member_lives(const struct target *target, uint32_t id)
{
	return target->kind == TARGET_THREADS ? threads_thread_lives(id)
					      : threads_process_lives(id);
}

/* NULL if the process or thread is running. */
static struct error *explain_absence(const struct target *target, uint32_t id)
{
	const char *noun = target->kind == TARGET_THREADS ? "thread" : "process";

	if (member_lives(target, id))
		return NULL;
	if (threads_process_of(id))
		return error_hint(error_create("%s %u has already exited", noun, id),
				  "it is a zombie; name one that still runs");
	return error_hint(error_create("there is no %s %u", noun, id),
			  access("/proc/self", F_OK) == 0 ? "`ps -eL` lists those that exist"
							  : "mount -t proc none /proc");
}

/* Those of -p or -t. One that has exited is an error only if nothing else is left. */
static struct error *add_given_ids(struct target *target)
{
	const struct target_options *options = target->options;
	const struct id_list *given = options->tids.count ? &options->tids : &options->pids;
	AUTO(error) *first_absence = NULL;
	size_t absent_count = 0;

	ARRAY_EACH(id, given) {
		uint32_t pid = target->kind == TARGET_PROCESSES ? threads_process_of(*id) : 0;

		if (pid && pid != *id)
			return error_hint(error_create("%u is a thread of process %u", *id, pid),
					  "name the process with -p %u, or the thread with -t %u",
					  pid, *id);

		struct error *absence = explain_absence(target, *id);

		absent_count += absence != NULL;
		first_absence = error_first(first_absence, absence);
		if (!absence)
			TRY(id_list_add(&target->ids, *id));
	}
	if (!first_absence || !target->ids.count)
		return TAKE(first_absence);
	if (absent_count == 1)
		notice(options->messages, "%s; going on without it", first_absence->message);
	else
		notice(options->messages, "%s, and %zu more are gone; going on without them",
		       first_absence->message, absent_count - 1);
	return NULL;
}

/* Removes other users' processes, unless -p named them or none would be left. Returns how many. */
static size_t remove_forbidden(const struct target *target, struct id_list *pids)
{
	size_t count = pids->count;
	size_t kept = 0;

	ARRAY_EACH(pid, pids)
		if (id_list_contains(&target->options->pids, *pid) || !processes_is_forbidden(*pid))
			pids->items[kept++] = *pid;
	pids->count = kept ?: count;
	return count - pids->count;
}

static struct error *find_members(struct target *target)
{
	const struct target_options *options = target->options;

	ARRAY_EACH(name, &options->names)
		TRY(processes_add_named(*name, &target->ids));
	TRY(add_given_ids(target));
	if (options->has_tree)
		TRY(processes_add_descendants(&target->ids));

	size_t forbidden =
		target->kind == TARGET_PROCESSES ? remove_forbidden(target, &target->ids) : 0;

	if (forbidden)
		notice(options->messages,
		       "left out %zu of %zu processes, which this user may not measure; run as root for all",
		       forbidden, forbidden + target->ids.count);
	return NULL;
}

static void print_ids(FILE *stream, const char *one, const char *many, const struct id_list *ids,
		      size_t most)
{
	size_t shown = MIN(ids->count, most);

	for (size_t i = 0; i < shown; i++)
		fprintf(stream, "%s%u", i ? "," : ids->count > 1 ? many : one, ids->items[i]);
	if (shown < ids->count)
		fprintf(stream, " and %zu more", ids->count - shown);
}

static struct error *describe(struct target *target)
{
	const struct target_options *options = target->options;
	size_t size;
	FILE *stream = open_memstream(&target->description, &size);

	TRY_ALLOC(stream);
	for (char **word = options->command; target->kind == TARGET_COMMAND && *word; word++)
		fprintf(stream, "%s%s", word == options->command ? "" : " ", *word);
	if (target->kind == TARGET_THREADS)
		print_ids(stream, "thread ", "threads ", &target->ids, MOST_DESCRIBED_IDS);
	else
		print_ids(stream, "process ", "processes ", &target->ids, MOST_DESCRIBED_IDS);
	ARRAY_EACH(name, &options->names)
		fprintf(stream, "%s%s%s", name == options->names.items ? " (" : "", *name,
			name + 1 == options->names.items + options->names.count ? ")" : ", ");
	if (options->cgroup)
		fprintf(stream, "cgroup %s%s", options->cgroup, options->cpus.count ? " on " : "");
	else if (options->all_cpus && !options->cpus.count)
		fputs("all CPUs", stream);
	print_ids(stream, "CPU ", "CPUs ", &options->cpus, SIZE_MAX);
	return fclose(stream) == 0 ? NULL : error_no_memory();
}

static bool watch(const struct target *target, int fd)
{
	struct epoll_event wanted = { .events = EPOLLIN };

	return fd >= 0 && epoll_ctl(target->poll_fd, EPOLL_CTL_ADD, fd, &wanted) == 0;
}

/* -1 where the kernel or a sandbox has no pidfd. */
static int watch_process(const struct target *target, pid_t pid)
{
	AUTO_CLOSE int fd = (int)syscall(SYS_pidfd_open, pid, 0);

	return watch(target, fd) ? take_fd(&fd) : -1;
}

/* A signal that was ignored, as SIGHUP is under nohup, stays harmless. */
static void add_unless_ignored(sigset_t *set, int number)
{
	struct sigaction action;

	if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
		sigaddset(set, number);
}

/* Fills `ending` with the signals that would kill us, apart from those of our own faults. */
static void block_signals(sigset_t *ending, sigset_t *old_mask)
{
	static const int fatal[] = { SIGHUP,  SIGQUIT, SIGALRM, SIGVTALRM, SIGPROF,
				     SIGXCPU, SIGPWR,  SIGIO,	SIGSTKFLT };

	sigemptyset(ending);
	/* Even if ignored: a shell does that to SIGINT for every background job. */
	sigaddset(ending, SIGINT);
	sigaddset(ending, SIGTERM);
	for (size_t i = 0; i < COUNT_OF(fatal); i++)
		add_unless_ignored(ending, fatal[i]);
	for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
		add_unless_ignored(ending, number);

	sigset_t blocked = *ending;

	sigaddset(&blocked, SIGUSR1);
	sigaddset(&blocked, SIGUSR2);
	pthread_sigmask(SIG_BLOCK, &blocked, old_mask);
}

static struct error *prepare_waiting(struct target *target, sigset_t *old_mask)
{
	sigset_t ending;

	block_signals(&ending, old_mask);
	target->poll_fd = epoll_create1(EPOLL_CLOEXEC);
	target->signal_fd = signalfd(-1, &ending, SFD_CLOEXEC | SFD_NONBLOCK);
	target->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	target->stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (target->poll_fd < 0 || !watch(target, target->signal_fd) ||
	    !watch(target, target->timer_fd) || !watch(target, target->stop_fd))
		return error_hint(error_system(errno, "cannot watch the target"),
				  "raise the limit on open files (ulimit -n)");
	return NULL;
}

struct error *target_create(const struct target_options *options, struct target **out)
{
	AUTO(target) *target = calloc(1, sizeof(*target));
	struct child_setting setting = { .sends_stdout_to_stderr = options->output_takes_stdout,
					 .before_exec = options->before_exec,
					 .before_exec_context = options->before_exec_context };

	TRY_ALLOC(target);
	target->options = options;
	target->cgroup_fd = target->poll_fd = target->signal_fd = target->timer_fd = -1;
	target->stop_fd = target->child_fd = target->member_fd = -1;
	TRY(choose_kind(options, &target->kind));
	TRY(check_cpus(target));
	TRY(find_members(target));
	if (options->cgroup)
		TRY(cgroup_open(options->cgroup, &target->cgroup_path, &target->cgroup_fd));
	TRY(describe(target));

	getrlimit(RLIMIT_NOFILE, &setting.descriptors);
	file_raise_descriptor_limit();
	TRY(prepare_waiting(target, &setting.mask));
	if (options->command) {
		TRY(child_hold(&target->child, options->command, &setting));
		target->child_fd = watch_process(target, target->child.pid);
	}
	if (target->kind == TARGET_COMMAND && options->messages) {
		child_track_descendants(&target->child, target->online_cpus.items[0]);
	}
	*out = TAKE(target);
	return NULL;
}

void target_destroy(struct target *target)
{
	const int fds[] = { target->cgroup_fd, target->poll_fd, target->signal_fd,
			    target->timer_fd,  target->stop_fd, target->child_fd,
			    target->member_fd };

	child_abandon(&target->child);
	for (size_t i = 0; i < COUNT_OF(fds); i++)
		cleanup_close(&fds[i]);
	child_release(&target->child);
	free(target->description);
	free(target->ids.items);
	free(target->online_cpus.items);
	free(target->present_cpus.items);
	free(target->cgroup_path);
	free(target);
}

enum target_kind target_kind(const struct target *target)
{
	return target->kind;
}

const char *target_description(const struct target *target)
{
	return target->description;
}

const char *target_program(const struct target *target)
{
	return target->child.path;
}

const struct id_list *target_cpus(const struct target *target)
{
	return target->options->cpus.count ? &target->options->cpus : &target->online_cpus;
}

const struct id_list *target_online_cpus(const struct target *target)
{
	return &target->online_cpus;
}

const struct id_list *target_present_cpus(const struct target *target)
{
	return &target->present_cpus;
}

bool target_has_cpu_list(const struct target *target)
{
	return target->options->cpus.count;
}

bool target_includes_cpu(const struct target *target, uint32_t cpu)
{
	return !target->options->cpus.count || id_list_contains(&target->options->cpus, cpu);
}

int target_cgroup_fd(const struct target *target)
{
	return target->cgroup_fd;
}

const struct id_list *target_ids(const struct target *target)
{
	return &target->ids;
}

static struct error *list_tree(const struct target *target, struct id_list *pids)
{
	ARRAY_EACH(pid, &target->ids)
		TRY(id_list_add(pids, *pid));
	return processes_add_descendants(pids);
}

bool target_has_descendants(const struct target *target)
{
	AUTO_ARRAY struct id_list tree = { 0 };

	return target->kind == TARGET_PROCESSES && !target->options->has_tree &&
	       error_absent(list_tree(target, &tree)) && tree.count > target->ids.count;
}

static struct error *add_each_process(const struct target *target,
				      struct error *(*add)(uint32_t pid,
							   struct target_threads *threads),
				      struct target_threads *threads)
{
	AUTO_ARRAY struct id_list tree = { 0 };
	const struct id_list *pids = target->options->has_tree ? &tree : &target->ids;

	if (target->options->has_tree) {
		TRY(list_tree(target, &tree));
		remove_forbidden(target, &tree);
	}
	ARRAY_EACH(pid, pids)
		TRY(add(*pid, threads));
	return NULL;
}

struct error *target_list_threads(const struct target *target, struct target_threads *threads)
{
	threads->count = 0;
	if (target->kind == TARGET_COMMAND)
		return threads_add_process(target->child.pid, threads);
	if (target->kind == TARGET_CPUS || target->kind == TARGET_CGROUP)
		return threads_add_all(threads);
	if (target->kind == TARGET_PROCESSES)
		return add_each_process(target, threads_add_process, threads);
	ARRAY_EACH(tid, &target->ids)
		TRY(threads_add_one(*tid, threads));
	return NULL;
}

struct error *target_list_thread_ids(const struct target *target, struct target_threads *threads)
{
	if (target->kind != TARGET_PROCESSES)
		return target_list_threads(target, threads);
	threads->count = 0;
	return add_each_process(target, threads_add_ids, threads);
}

struct error *target_list_members(const struct target *target, struct target_threads *threads)
{
	if (target->kind != TARGET_CGROUP)
		return target_list_threads(target, threads);
	threads->count = 0;
	return cgroup_add_threads(target->cgroup_path, threads);
}

static bool is_readable(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, timeout_ms) > 0;
}

/* All must end, so it is enough to watch one at a time. */
static bool members_have_ended(struct target *target)
{
	const struct id_list *ids = &target->ids;

	for (; target->ended_count < ids->count; target->ended_count++) {
		uint32_t id = ids->items[target->ended_count];

		if (target->member_fd < 0 && target->kind == TARGET_PROCESSES)
			target->member_fd = watch_process(target, (pid_t)id);
		if (target->member_fd >= 0 ? !is_readable(target->member_fd, 0)
					   : member_lives(target, id))
			return false;
		cleanup_close(&target->member_fd);
		target->member_fd = -1;
	}
	return ids->count > 0;
}

/* Setting the timer also makes it unreadable until then. */
static void set_timer(const struct target *target)
{
	uint64_t when_ns = target->deadline_ns;

	if ((target->child.pid && target->child_fd < 0) ||
	    (target->ids.count && target->member_fd < 0))
		when_ns = MIN(when_ns ?: UINT64_MAX, clock_now_ns() + POLL_INTERVAL_MS * NS_PER_MS);
	timerfd_settime(target->timer_fd, TFD_TIMER_ABSTIME,
			&(struct itimerspec){ .it_value = timespec_of(when_ns) }, NULL);
}

static bool take_signal(struct target *target)
{
	struct signalfd_siginfo signal;

	if (read(target->signal_fd, &signal, sizeof(signal)) != sizeof(signal))
		return false;
	target->was_signalled = true;
	target->child_has_signal = (signal.ssi_signo == SIGINT || signal.ssi_signo == SIGQUIT) &&
				   signal.ssi_code == SI_KERNEL && target->child.pid &&
				   getpgid(target->child.pid) == getpgrp();
	return true;
}

struct error *target_start(struct target *target)
{
	if (target->child.pid)
		TRY(child_let_run(&target->child));
	if (target->options->duration_ns)
		target->deadline_ns = clock_now_ns() + target->options->duration_ns;
	target_is_over(target);
	return NULL;
}

int target_fd(const struct target *target)
{
	return target->poll_fd;
}

bool target_is_over(struct target *target)
{
	if (target->is_over)
		return true;
	target->is_over = take_signal(target) || target->is_stopped ||
			  (target->child.pid && child_has_ended(&target->child)) ||
			  (target->deadline_ns && clock_now_ns() >= target->deadline_ns) ||
			  members_have_ended(target);
	if (target->is_over)
		target_stop(target); /* which keeps the descriptor readable */
	else
		set_timer(target);
	return target->is_over;
}

bool target_was_signalled(const struct target *target)
{
	return target->was_signalled;
}

void target_stop(struct target *target)
{
	target->is_stopped = true;
	eventfd_write(target->stop_fd, 1);
}

static void ask_child_to_end(const struct target *target, bool *was_asked)
{
	kill(target->child.pid, *was_asked ? SIGKILL : SIGTERM);
	kill(target->child.pid, SIGCONT);
	*was_asked = true;
}

int target_finish(struct target *target)
{
	struct child *child = &target->child;
	struct pollfd waited[] = { { target->signal_fd, POLLIN }, { target->child_fd, POLLIN } };
	bool was_asked = false;

	if (!child->pid)
		return 0;
	child_abandon(child);
	while (!child_has_ended(child)) {
		bool has_further_signal = target->is_over && take_signal(target);

		if (has_further_signal || (target_is_over(target) && !was_asked &&
					   !target->child_has_signal && !child->has_ended))
			ask_child_to_end(target, &was_asked);
		else if (!target->is_over)
			is_readable(target->poll_fd, -1);
		else if (!child->has_ended)
			poll(waited, COUNT_OF(waited),
			     target->child_fd < 0 ? POLL_INTERVAL_MS : -1);
	}
	if (child_left_descendants(child))
		notice(target->options->messages,
		       "%s has ended but left children running, which are no longer measured; "
		       "attach to them with --name or -p",
		       child->name);
	return was_asked && !target->was_signalled && child->status == 128 + SIGTERM
		       ? 0
		       : child->status;
}
