#include "count/family.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum {
	LOCKED_BYTES_FOR_EACH_CPU = 256 << 10, /* half of what the kernel allows every user */
	MOST_FURTHER_LOCKED_BYTES = 4 << 20,
	LARGEST_RING_BYTES = 128 << 10,
};

static struct error *note_report(void *context, const struct feed *feed, uint32_t type,
				 struct cursor *body)
{
	*(bool *)context |= type == PERF_RECORD_READ;
	return NULL;
}

bool family_reports_work(const struct target *target)
{
	struct perf_event_attr attr = meter_dummy_attr();
	struct perf_place ourselves = { 0, (int)target_cpus(target)->items[0], -1, -1 };
	struct feed_options smallest = { .poll_fd = -1 };
	SCOPED(feeds) feeds = { 0 };
	SCOPED(taps) taps = { 0 };
	bool was_reported = false;
	uint64_t lost = 0;
	int fd;

	attr.inherit = attr.inherit_stat = true;
	if (!error_absent(feeds_add(&feeds, 0, ourselves.cpu, &smallest)) || !feeds.count ||
	    !error_absent(taps_open(&taps, feeds.items, &meter_dummy, attr, ourselves, &fd)))
		return false;

	pid_t pid = fork();

	if (pid == 0)
		_exit(0);
	if (pid > 0)
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	return error_absent(feeds_drain(&feeds, note_report, &was_reported, &lost)) && was_reported;
}

size_t family_ring_bytes(const struct meter *meter, size_t family_count)
{
	size_t cpu_count = target_online_cpus(meter->options->target)->count;
	size_t size_bytes = LARGEST_RING_BYTES;
	struct rlimit locked = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &locked);

	size_t allowed_bytes = LOCKED_BYTES_FOR_EACH_CPU +
			       MIN(locked.rlim_cur / 2, MOST_FURTHER_LOCKED_BYTES) / cpu_count;

	while ((size_bytes + getpagesize()) * family_count * meter->width > allowed_bytes &&
	       size_bytes > 1)
		size_bytes /= 2;
	return size_bytes;
}

struct error *family_create(const struct meter *meter, uint32_t tid, struct family **out)
{
	TRY_ALLOC(*out = calloc(1, sizeof(**out) + meter->width * sizeof(struct reading)));
	(*out)->tid = tid;
	return NULL;
}

void family_destroy(struct family *family)
{
	taps_release(&family->taps);
	banks_close(&family->banks);
	feeds_release(&family->feeds);
	free(family->feed_columns.items);
	free(family);
}

/*
 * The events that own the rings are not inherited. That also keeps the kernel from trading
 * counts between the root and a child, which it could pair up in the wrong order.
 */
static struct error *add_rings(struct family *family, const struct bank *bank,
			       const struct feed_options *rings)
{
	struct feeds *feeds = &family->feeds;

	ARRAY_EACH(slot, &bank->slots) {
		TRY(feeds_add(feeds, bank->place.tid, bank->place.cpu, rings));
		if (feeds->count == family->feed_columns.count)
			break;
		TRY(ARRAY_PUSH(&family->feed_columns, slot->column));
		TRY(feed_connect(&feeds->items[feeds->count - 1], slot->fd));
	}
	return NULL;
}

struct error *family_ask_for_reports(struct family *family, struct meter *meter,
				     const struct feed_options *rings)
{
	TRY(banks_open(&family->banks, meter, family->tid,
		       target_online_cpus(meter->options->target), BANK_TELLS_EXITS));
	ARRAY_EACH(bank, &family->banks)
		TRY(add_rings(family, *bank, rings));
	return NULL;
}

struct collection {
	struct family *family;
	struct exit_reports *reports;
};

static struct error *collect(void *context, const struct feed *feed, uint32_t type,
			     struct cursor *body)
{
	const struct collection *collection = context;
	struct family *family = collection->family;
	struct exit_report report = { family,
				      family->feed_columns.items[feed - family->feeds.items] };

	report.thread.pid = cursor_u32(body);
	report.thread.tid = cursor_u32(body);
	report.values.value = cursor_u64(body);
	report.values.enabled_ns = cursor_u64(body);
	report.values.running_ns = cursor_u64(body);
	return type == PERF_RECORD_READ && !body->failed ? ARRAY_PUSH(collection->reports, report)
							 : NULL;
}

struct error *family_collect(struct family *family, struct exit_reports *reports, uint64_t *lost)
{
	return feeds_drain(&family->feeds, collect, &(struct collection){ family, reports }, lost);
}
