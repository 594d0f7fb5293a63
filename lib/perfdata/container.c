#include "perfdata/container.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/file.h"
#include "perfdata/file_header.h"
#include "perfdata/format.h"
#include "perfdata/record_stream.h"
#include "perfdata/time_order.h"

enum {
	READ_BYTES = 32 << 10, /* few enough to be copied on from the first-level cache */
	PIPE_HEADER_BYTES = 16,
	MISC_LOST_BY_FILTER = 1 << 15,
};

struct container {
	int fd;
	int spool_fd; /* a copy of a pipe that carries the file layout, or -1 */
	bool is_copying;
	bool is_seekable;
	uint64_t offset; /* of the next read, where it is seekable */
	uint64_t end;	 /* of the records; UINT64_MAX if only the end of the input tells */
	bool has_sample;
	bool releases_rounds;
	bool has_yielded;
	bool has_ended;
	uint64_t earliest_ns;
	uint64_t ring_losses;
	uint64_t final_losses;
	struct container_totals totals;
	struct metadata metadata;
	struct record_stream stream;
	struct time_order order;
};

static struct error *open_file_layout(struct container *container)
{
	struct file_section records;

	TRY(file_header_read(container->fd, &container->metadata, &records,
			     &container->totals.is_cut));
	container->is_seekable = true;
	container->offset = records.offset;
	if (records.size && records.size < UINT64_MAX - records.offset)
		container->end = records.offset + records.size;
	return NULL;
}

static struct error *spool(struct container *container, const void *bytes, size_t size)
{
	const char *folder = getenv("TMPDIR") ?: "/tmp";

	if (container->spool_fd < 0)
		container->spool_fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	int code =
		container->spool_fd < 0 ? errno : file_write_all(container->spool_fd, bytes, size);

	if (code)
		return error_hint(error_system(code, "cannot keep a copy in %s", folder),
				  "name the file instead of piping it in, or set TMPDIR");
	container->is_copying = true;
	return NULL;
}

static struct error *check_magic(struct cursor *in)
{
	const uint8_t *magic = cursor_bytes(in, PERFDATA_MAGIC_BYTES);

	if (magic && memcmp(magic, PERFDATA_MAGIC, PERFDATA_MAGIC_BYTES) == 0)
		return NULL;
	if (magic && memcmp(magic, PERFDATA_OLD_MAGIC, PERFDATA_MAGIC_BYTES) == 0)
		return error_hint(
			error_create("it has the first perf.data format, which is not read"),
			"record with a newer perf, or with pmcprof");
	return error_hint(error_create("it is a big-endian perf.data file, which is not read"),
			  "record with pmcprof, whose logs read on any machine");
}

struct error *container_create(int fd, struct cursor first_bytes, struct container **out)
{
	AUTO(container) *container = NULL;
	struct cursor in = first_bytes;
	struct stat status;

	TRY_ALLOC(container = malloc(sizeof(*container)));
	*container = (struct container){
		.fd = fd, .spool_fd = -1, .end = UINT64_MAX, .metadata = metadata_empty()
	};
	TRY(check_magic(&in));

	bool is_whole_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
			     lseek(fd, 0, SEEK_CUR) == (off_t)first_bytes.left;

	container->totals.total_bytes = is_whole_file ? status.st_size : 0;
	if (cursor_u64(&in) == PIPE_HEADER_BYTES) {
		buffer_append(&container->stream.outer.bytes, in.at, in.left);
		TRY(buffer_check(&container->stream.outer.bytes));
	} else if (is_whole_file) {
		TRY(open_file_layout(container));
	} else {
		TRY(spool(container, first_bytes.at, first_bytes.left));
	}
	*out = TAKE(container);
	return NULL;
}

void container_destroy(struct container *container)
{
	cleanup_close(&container->spool_fd);
	metadata_release(&container->metadata);
	record_stream_release(&container->stream);
	time_order_release(&container->order);
	free(container);
}

struct metadata *container_metadata(struct container *container)
{
	return &container->metadata;
}

uint64_t container_earliest_ns(const struct container *container)
{
	return container->earliest_ns;
}

struct container_totals container_totals(const struct container *container)
{
	struct container_totals totals = container->totals;

	totals.trace_bytes = container->stream.trace_bytes;
	totals.is_damaged = container->stream.is_damaged;
	if (container->final_losses > container->ring_losses)
		totals.unreported_losses = container->final_losses - container->ring_losses;
	return totals;
}

static void count_bad(struct container *container, struct cursor record)
{
	if (record_head_read(&record).type == PERF_RECORD_SAMPLE)
		container->totals.bad_samples++;
	else
		container->totals.bad_records++;
}

/* perf ends with a PERF_RECORD_LOST_SAMPLES of no time, which repeats the PERF_RECORD_LOST. */
static bool is_new_loss(struct container *container, struct cursor bytes,
			const struct perf_record *record)
{
	if (record_head_read(&bytes).type == PERF_RECORD_LOST) {
		container->ring_losses += record->lost;
		return true;
	}
	if (record->misc & MISC_LOST_BY_FILTER)
		return false;
	if (!record->time_ns)
		container->final_losses += record->lost;
	return record->time_ns;
}

bool container_take(struct container *container, struct perf_record *record, uint32_t *event)
{
	const struct held_record *held;
	const uint8_t *bytes;

	while ((held = time_order_take(&container->order, &bytes))) {
		const struct perf_event_attr *attr =
			&container->metadata.events.items[held->event].attr;
		struct cursor whole = cursor_over(bytes, held->size);

		if (!perf_record_decode(bytes, held->size, attr, record)) {
			count_bad(container, whole);
		} else if (record->kind != PERF_KIND_LOST ||
			   is_new_loss(container, whole, record)) {
			container->has_yielded = true;
			*event = held->event;
			return true;
		}
	}
	return false;
}

/* The records that perf synthesizes have the id 0, and the layout of the first event. */
static bool find_event(const struct metadata *metadata, struct cursor bytes, uint32_t *event)
{
	struct perf_record record;

	*event = 0;
	if (metadata->events.count <= 1)
		return metadata->events.count;

	const struct perf_event_attr *first = &metadata->events.items[0].attr;
	const struct perf_event_attr id_alone = { .sample_type = PERF_SAMPLE_IDENTIFIER,
						  .sample_id_all = first->sample_id_all };

	if (!perf_record_peek(bytes.at, bytes.left,
			      first->sample_type & PERF_SAMPLE_IDENTIFIER ? &id_alone : first,
			      &record))
		return false;
	return !record.id || metadata_find_event(metadata, record.id, event) ||
	       record_head_read(&bytes).type != PERF_RECORD_SAMPLE;
}

static struct error *hold(struct container *container, struct cursor bytes)
{
	const struct metadata *metadata = &container->metadata;
	struct perf_record record;
	uint32_t event;

	if (!find_event(metadata, bytes, &event) ||
	    !perf_record_peek(bytes.at, bytes.left, &metadata->events.items[event].attr, &record)) {
		count_bad(container, bytes);
		return NULL;
	}

	/* Unless mappings have times too, the order of the file is the best there is. */
	bool has_time =
		metadata->events.items[event].attr.sample_id_all && record.time_ns != UINT64_MAX;

	if (record.time_ns && (!container->earliest_ns || record.time_ns < container->earliest_ns))
		container->earliest_ns = record.time_ns;
	return time_order_add(&container->order, bytes, has_time ? record.time_ns : 0, event);
}

/* No record is passed on before the second round of samples. By then a pipe has sent its header. */
static struct error *end_round(struct container *container)
{
	if (container->releases_rounds)
		return time_order_end_round(&container->order, false);
	container->releases_rounds = container->has_sample;
	return NULL;
}

static struct error *dispatch(struct container *container, struct cursor bytes)
{
	struct cursor in = bytes;
	uint32_t type = record_head_read(&in).type;

	container->has_sample |= type == PERF_RECORD_SAMPLE;
	if (type < PERFDATA_FIRST_OWN_RECORD)
		return hold(container, bytes);
	if (type == PERFDATA_FINISHED_ROUND)
		return end_round(container);
	if (type == PERFDATA_ATTR && container->has_yielded)
		return error_hint(error_create("it defines an event after its samples have begun"),
				  "put it in file layout: perf inject -i - -o new.data < FILE");
	return metadata_add_record(&container->metadata, bytes);
}

static struct error *finish(struct container *container)
{
	container->has_ended = true;
	container->totals.is_cut |=
		!record_stream_is_whole(&container->stream) ||
		(container->end != UINT64_MAX && container->offset < container->end);
	return time_order_end_round(&container->order, true);
}

static struct error *read_more(struct container *container, enum container_step *step)
{
	size_t size = MIN(READ_BYTES, container->end - container->offset);
	uint8_t *room;

	if (!container->is_seekable && poll(&(struct pollfd){ container->fd, POLLIN }, 1, 0) <= 0) {
		*step = CONTAINER_NEEDS_INPUT;
		return NULL;
	}
	TRY_ALLOC(room = record_stream_room(&container->stream, READ_BYTES));

	ssize_t got = container->is_seekable ? pread(container->fd, room, size, container->offset)
					     : read(container->fd, room, size);

	if (got < 0)
		return errno == EAGAIN || errno == EINTR ? NULL
							 : error_system(errno, "cannot read it");
	if (container->is_copying && got)
		return spool(container, room, got);
	if (container->is_copying) {
		container->is_copying = false;
		container->fd = container->spool_fd;
		return open_file_layout(container);
	}
	container->offset += got;
	container->totals.read_bytes += got;
	record_stream_add(&container->stream, got);
	return got ? NULL : finish(container);
}

struct error *container_advance(struct container *container, enum container_step *step)
{
	*step = container->has_ended ? CONTAINER_ENDED : CONTAINER_MOVED;
	for (size_t done_bytes = 0; !container->has_ended && done_bytes < READ_BYTES &&
				    !time_order_has_ready(&container->order);) {
		struct cursor record;

		TRY(record_stream_next(&container->stream, &record));
		if (!record.left)
			return container->stream.is_over ? finish(container)
							 : read_more(container, step);
		TRY(dispatch(container, record));
		done_bytes += record.left;
	}
	return NULL;
}
