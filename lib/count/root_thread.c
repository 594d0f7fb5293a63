#include "count/root_thread.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum {
	LOCKED_BYTES_FOR_EACH_CPU = 256 << 10, /* half of kernel.perf_event_mlock_kb */
	MOST_FURTHER_LOCKED_BYTES = 4 << 20,
	LARGEST_RING_BYTES = 128 << 10,
};

static struct error *note_read_record(void *context, const struct ring *ring, uint32_t type,
				      const struct perf_record *record, struct cursor body)
{
	*(bool *)context |= type == PERF_RECORD_READ;
	return NULL;
}

/* Tries it on a child of our own. */
static bool kernel_writes_exit_counts(const struct evlist *evlist)
{
	struct perf_event_attr attr = ring_dummy_attr();
	struct ring_options smallest = { .cpu = target_cpus(evlist->options->target)->items[0] };
	SCOPED(ring_set) rings = { 0 };
	SCOPED(sideband_fds) fds = { 0 };
	bool was_written = false;
	uint64_t lost = 0;
	int fd;

	attr.inherit = attr.inherit_stat = true;
	if (!error_absent(sideband_add_ring(&rings, smallest, -1)) || !rings.count ||
	    !error_absent(sideband_open(&fds, rings.items, &perf_dummy_event, attr,
					(struct perf_place){ 0, -1, -1, -1 }, &fd)))
		return false;

	pid_t pid = fork();

	if (pid == 0)
		_exit(0);
	if (pid > 0)
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	return error_absent(sideband_drain(&rings, note_read_record, &was_written, &lost)) &&
	       was_written;
}

size_t exit_counts_ring_bytes(const struct evlist *evlist, size_t root_count)
{
	const struct target *target = evlist->options->target;
	size_t ring_count = root_count * evlist->width * target_present_cpus(target)->count;
	size_t size_bytes = LARGEST_RING_BYTES;
	struct rlimit locked = { 0 };

	/* A ring and its counter take a descriptor each. Leave as many again for the rest. */
	if (4 * ring_count > (size_t)evlist->fd_limit || !kernel_writes_exit_counts(evlist))
		return 0;
	getrlimit(RLIMIT_MEMLOCK, &locked);

	size_t allowed_bytes = LOCKED_BYTES_FOR_EACH_CPU * target_online_cpus(target)->count +
			       MIN(locked.rlim_cur / 2, MOST_FURTHER_LOCKED_BYTES);

	while ((size_bytes + getpagesize()) * ring_count > allowed_bytes && size_bytes > 1)
		size_bytes /= 2;
	return size_bytes;
}

struct error *root_thread_create(const struct evlist *evlist, uint32_t tid,
				 struct root_thread **out)
{
	TRY_ALLOC(*out = calloc(1, sizeof(**out) + evlist->width * sizeof(struct raw_count)));
	(*out)->tid = tid;
	return NULL;
}

void root_thread_destroy(struct root_thread *root)
{
	sideband_fds_release(&root->task_fds);
	counter_sets_close(&root->sets);
	ring_set_release(&root->rings);
	free(root);
}

/*
 * The events that own the rings are on the root and are not inherited. That also keeps the kernel
 * from swapping the root's context with a child's, where perf_event_sync_stat() could pair up
 * their counters in the wrong order.
 */
static struct error *add_rings(struct root_thread *root, const struct counter_set *set,
			       struct ring_options options, int poll_fd)
{
	options.tid = set->place.tid;
	options.cpu = set->place.cpu;
	ARRAY_EACH(counter, &set->counters) {
		size_t index = root->rings.count;

		options.tag = counter->evsel;
		TRY(sideband_add_ring(&root->rings, options, poll_fd));
		if (root->rings.count == index)
			break;
		TRY(ring_set_output(&root->rings.items[index], counter->fd));
	}
	return NULL;
}

struct error *root_thread_open_counters(struct root_thread *root, struct evlist *evlist,
					struct ring_options rings, int poll_fd)
{
	TRY(counter_sets_open(&root->sets, evlist, root->tid,
			      target_present_cpus(evlist->options->target), INHERIT_STAT));
	ARRAY_EACH(set, &root->sets)
		TRY(add_rings(root, *set, rings, poll_fd));
	return NULL;
}

struct exit_count_reader {
	struct root_thread *root;
	struct exit_counts *counts;
};

static struct error *add_exit_count(void *context, const struct ring *ring, uint32_t type,
				    const struct perf_record *record, struct cursor body)
{
	const struct exit_count_reader *reader = context;
	struct exit_count count = { reader->root, ring->tag };

	count.thread.pid = cursor_host_u32(&body);
	count.thread.tid = cursor_host_u32(&body);
	count.values.value = cursor_host_u64(&body);
	count.values.enabled_ns = cursor_host_u64(&body);
	count.values.running_ns = cursor_host_u64(&body);
	return type == PERF_RECORD_READ && !body.failed ? ARRAY_PUSH(reader->counts, count) : NULL;
}

struct error *root_thread_drain(struct root_thread *root, struct exit_counts *counts,
				uint64_t *lost)
{
	return sideband_drain(&root->rings, add_exit_count,
			      &(struct exit_count_reader){ root, counts }, lost);
}
