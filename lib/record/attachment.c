#include "record/attachment.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "base/table.h"
#include "perf/open.h"
#include "target/threads.h"

/* Under constant churn every round finds new threads, but by then they have inherited the events.
 */
enum {
	MOST_ROUNDS = 8
};

enum role {
	ROLE_TRACKING,
	ROLE_SAMPLING,
	ROLE_MEMBER,
};

struct descriptor {
	int fd;
	enum role role;
	bool starts_itself; /* at a command's exec */
};

/* A thread, or with a tid of -1 all CPUs, that one sampling has been opened on. */
struct station {
	struct {
		const struct sampling *sampling;
		int64_t tid;
	} __attribute__((packed)) key;
	ARRAY(struct descriptor) descriptors;
	bool is_by_hand;
};

struct id_row {
	uint64_t id;
	const struct sampling *sampling;
	uint32_t event;
};

struct attachment {
	struct record_plan *plan;
	const struct rings *rings;
	struct table stations;
	struct table ids;
	uint64_t lost_by_closed;
};

static struct station *station_at(const struct attachment *attachment, size_t index)
{
	return table_row(&attachment->stations, index);
}

static struct error *note_id(struct attachment *attachment, int fd, const struct sampling *sampling,
			     uint32_t event)
{
	struct id_row row = { 0, sampling, event };
	uint32_t index;

	if (ioctl(fd, PERF_EVENT_IOC_ID, &row.id) != 0)
		return error_system(errno, "cannot identify an event");
	TRY(table_intern(&attachment->ids, &row.id, &index, NULL));
	*(struct id_row *)table_row(&attachment->ids, index) = row;
	return NULL;
}

static struct error *open_descriptor(struct station *station, const struct event *event,
				     struct perf_event_attr *attr, const struct perf_place *place,
				     enum role role, int *fd)
{
	TRY(ARRAY_RESERVE(&station->descriptors, station->descriptors.count + 1));
	TRY(perf_open(event, attr, place, fd));
	return ARRAY_PUSH(&station->descriptors,
			  (struct descriptor){ *fd, role, attr->enable_on_exec });
}

static struct error *explain_off_cpu(struct error *error)
{
	if (!error || (error->code != EACCES && error->code != EPERM))
		return error;
	error_destroy(error);
	return error_hint(
		error_create("cannot record time off the CPU: stacks at context switches need "
			     "CAP_PERFMON, as kernel.perf_event_paranoid is %d",
			     (int)file_read_number(2, "/proc/sys/kernel/perf_event_paranoid")),
		"run as root or with CAP_PERFMON, or set kernel.perf_event_paranoid to 1");
}

static struct error *open_group(struct attachment *attachment, struct station *station,
				struct planned_event *leader, struct perf_place place)
{
	struct planned_event *end = leader + 1 + leader->member_count;

	for (struct planned_event *planned = leader; planned < end; planned++)
		if (!event_encoding_on(planned->event, place.cpu))
			return NULL;
	for (struct planned_event *planned = leader; planned < end; planned++) {
		const struct event *event = planned->event;
		size_t encoding = event_encoding_on(event, place.cpu) - event->encodings.items;
		int fd = -1;
		struct error *error =
			open_descriptor(station, event, &planned->attrs.items[encoding], &place,
					planned == leader ? ROLE_SAMPLING : ROLE_MEMBER, &fd);

		TRY(planned->is_off_cpu ? explain_off_cpu(error) : error);
		if (planned == leader)
			place.group_fd = fd;
	}
	TRY(rings_attach(attachment->rings, place.group_fd, place.cpu, false));
	return note_id(attachment, place.group_fd, leader->sampling, leader->leader);
}

static struct error *open_samples(struct attachment *attachment, struct station *station)
{
	const struct sampling *sampling = station->key.sampling;
	struct perf_place place = { (pid_t)station->key.tid, -1, target_cgroup_fd(sampling->target),
				    -1 };

	ARRAY_EACH(planned, attachment->plan) {
		if (planned->sampling != sampling ||
		    planned != &attachment->plan->items[planned->leader] ||
		    (station->is_by_hand && !planned->is_passed_by_hand))
			continue;
		ARRAY_EACH(cpu, target_cpus(sampling->target)) {
			place.cpu = (int)*cpu;
			TRY(open_group(attachment, station, planned, place));
		}
	}
	return NULL;
}

static struct error *open_tracking(struct attachment *attachment, struct station *station)
{
	const struct sampling *sampling = station->key.sampling;
	struct perf_event_attr attr = rings_idle_attr();
	int fd;

	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = true;
	attr.inherit = sampling_follows_threads(sampling);
	attr.enable_on_exec = target_kind(sampling->target) == TARGET_COMMAND;
	ARRAY_EACH(cpu, attachment->rings->online) {
		struct perf_place place = { (pid_t)station->key.tid, (int)*cpu, -1, -1 };

		TRY(open_descriptor(station, attachment->plan->items[0].event, &attr, &place,
				    ROLE_TRACKING, &fd));
		TRY(rings_attach(attachment->rings, fd, *cpu, true));
		TRY(note_id(attachment, fd, sampling, SAMPLER_NO_EVENT));
	}
	return NULL;
}

/* Gives NULL if the sampling is open there already. */
static struct error *add_station(struct attachment *attachment, const struct sampling *sampling,
				 int64_t tid, struct station **out)
{
	struct station wanted = { { sampling, tid } };
	uint32_t index;
	bool is_new;

	TRY(table_intern(&attachment->stations, &wanted.key, &index, &is_new));
	*out = is_new ? station_at(attachment, index) : NULL;
	return NULL;
}

static struct error *unless_gone(struct error *error)
{
	if (error && error->code != ESRCH)
		return error;
	error_destroy(error);
	return NULL;
}

static struct error *open_station(struct attachment *attachment, const struct sampling *sampling,
				  int64_t tid, bool is_sampled)
{
	struct station *station;

	TRY(add_station(attachment, sampling, tid, &station));
	if (station && is_sampled)
		TRY(unless_gone(open_samples(attachment, station)));
	return station ? unless_gone(open_tracking(attachment, station)) : NULL;
}

/* Chosen threads run in code that the other threads of their processes map. */
static struct error *track_siblings(struct attachment *attachment, const struct sampling *sampling,
				    const struct target_threads *chosen)
{
	AUTO_ARRAY struct id_list pids = { 0 };
	AUTO_ARRAY struct target_threads siblings = { 0 };

	ARRAY_EACH(thread, chosen)
		TRY(id_list_add(&pids, thread->pid));
	ARRAY_EACH(pid, &pids)
		TRY(threads_add_process(*pid, &siblings));
	ARRAY_EACH(thread, &siblings)
		TRY(open_station(attachment, sampling, thread->tid, false));
	return NULL;
}

/*
 * A thread that is born meanwhile may or may not have inherited the events, so it gets its own,
 * and the sampler takes one of the two.
 */
static struct error *open_on_threads(struct attachment *attachment, const struct sampling *sampling)
{
	AUTO_ARRAY struct target_threads threads = { 0 };
	enum target_kind kind = target_kind(sampling->target);
	size_t known = SIZE_MAX;

	for (unsigned round = 0; round < MOST_ROUNDS && known != attachment->stations.count;
	     round++) {
		known = attachment->stations.count;
		TRY(target_list_threads(sampling->target, &threads));
		ARRAY_EACH(thread, &threads)
			TRY(open_station(attachment, sampling, thread->tid, true));
		if (kind == TARGET_THREADS)
			TRY(track_siblings(attachment, sampling, &threads));
	}
	return NULL;
}

struct error *attachment_create(struct record_plan *plan, const struct record_options *options,
				const struct rings *rings, struct attachment **out)
{
	TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct attachment){ plan, rings,
				     TABLE_OF(((struct station *)0)->key, struct station),
				     TABLE_OF(uint64_t, struct id_row) };
	for (size_t i = 0; i < options->sampling_count; i++) {
		const struct sampling *sampling = &options->samplings[i];
		size_t before = (*out)->ids.count;

		TRY(sampling_follows_threads(sampling) ? open_on_threads(*out, sampling)
						       : open_station(*out, sampling, -1, true));
		if ((*out)->ids.count == before)
			return error_hint(error_create("%s ended before it could be sampled",
						       target_description(sampling->target)),
					  "to sample a short run, give its command after --");
	}
	return NULL;
}

static uint64_t lost_at(const struct attachment *attachment, const struct station *station)
{
	uint64_t lost = 0;

	ARRAY_EACH(descriptor, &station->descriptors) {
		uint64_t words[1 + 3 * LOG_MOST_EVENTS];
		ssize_t size = descriptor->role == ROLE_SAMPLING && attachment->rings->counts_losses
				       ? read(descriptor->fd, words, sizeof(words))
				       : 0;

		/* Alone: the value and the losses. A group: its size, and the leader's value, id
		 * and losses. */
		if (size > 0)
			lost += words[size == 2 * sizeof(*words) ? 1 : 3];
	}
	return lost;
}

uint64_t attachment_lost_samples(const struct attachment *attachment)
{
	uint64_t lost = attachment->lost_by_closed;

	for (size_t i = 0; i < attachment->stations.count; i++)
		lost += lost_at(attachment, station_at(attachment, i));
	return lost;
}

static void close_station(struct station *station)
{
	ARRAY_EACH(descriptor, &station->descriptors)
		close(descriptor->fd);
	free(station->descriptors.items);
}

void attachment_destroy(struct attachment *attachment)
{
	if (!attachment)
		return;
	for (size_t i = 0; i < attachment->stations.count; i++)
		close_station(station_at(attachment, i));
	table_release(&attachment->stations);
	table_release(&attachment->ids);
	free(attachment);
}

static void control(const struct station *station, enum role role, unsigned long request)
{
	ARRAY_EACH(descriptor, &station->descriptors)
		if (descriptor->role == role && (request == PERF_EVENT_IOC_DISABLE ||
						 station->is_by_hand || !descriptor->starts_itself))
			ioctl(descriptor->fd, request, 0);
}

void attachment_enable(struct attachment *attachment, bool is_tracking)
{
	for (size_t i = 0; i < attachment->stations.count; i++)
		control(station_at(attachment, i), is_tracking ? ROLE_TRACKING : ROLE_SAMPLING,
			PERF_EVENT_IOC_ENABLE);
}

void attachment_disable_samples(struct attachment *attachment)
{
	for (size_t i = 0; i < attachment->stations.count; i++)
		control(station_at(attachment, i), ROLE_SAMPLING, PERF_EVENT_IOC_DISABLE);
}

uint32_t attachment_event_of(const struct attachment *attachment, uint64_t id)
{
	const struct id_row *row = table_find(&attachment->ids, &id);

	return row ? row->event : SAMPLER_NO_EVENT;
}

static bool passes_any_by_hand(const struct record_plan *plan, const struct sampling *sampling)
{
	ARRAY_EACH(planned, plan)
		if (planned->sampling == sampling && planned->is_passed_by_hand)
			return true;
	return false;
}

static struct error *follow_fork(struct attachment *attachment, const struct sampling *sampling,
				 const struct perf_record *record)
{
	struct station parent = { { sampling, record->parent.tid } };
	struct station *station;

	if (sampling->leaves_out_children &&
	    (record->pid != record->parent.pid || !table_find(&attachment->stations, &parent.key)))
		return NULL;
	TRY(add_station(attachment, sampling, record->tid, &station));
	if (!station)
		return NULL;
	station->is_by_hand = true;
	TRY(unless_gone(open_samples(attachment, station)));
	control(station, ROLE_SAMPLING, PERF_EVENT_IOC_ENABLE);
	return NULL;
}

struct error *attachment_follow(struct attachment *attachment, const struct perf_record *record)
{
	const struct id_row *tracker = table_find(&attachment->ids, &record->id);

	if (!tracker || !passes_any_by_hand(attachment->plan, tracker->sampling))
		return NULL;
	if (record->kind == PERF_KIND_FORK)
		return follow_fork(attachment, tracker->sampling, record);

	struct station gone = { { tracker->sampling, record->tid } };
	struct station *station = table_find(&attachment->stations, &gone.key);

	if (station && station->is_by_hand) {
		attachment->lost_by_closed += lost_at(attachment, station);
		close_station(station);
		table_remove(&attachment->stations, &gone.key);
	}
	return NULL;
}
