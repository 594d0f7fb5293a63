#include "perf/record.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sysmacros.h>

/* Newer than the oldest kernel headers that we build with. */
#define BRANCH_HAS_COUNTERS (UINT64_C(1) << 19)
#define SAMPLE_WEIGHT_STRUCT (UINT64_C(1) << 24)
#define RECORD_CALLCHAIN_DEFERRED 22

enum {
	BRANCH_ENTRY_BYTES = 24,
	MAP_BUILD_ID_BYTES = 20
};

static const uint64_t trailer_fields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
				       PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
				       PERF_SAMPLE_IDENTIFIER;

static size_t words_for(uint64_t bits)
{
	return __builtin_popcountll(bits) * sizeof(uint64_t);
}

static uint64_t optional_u64(struct cursor *in, uint64_t is_there, uint64_t otherwise)
{
	return is_there ? cursor_host_u64(in) : otherwise;
}

static struct cursor counted_part(struct cursor *in, uint64_t count, size_t item_bytes)
{
	return cursor_part(in, count <= in->left ? count * item_bytes : SIZE_MAX);
}

/* The fields of sample_id_all. A sample has them in the same order, with PERF_SAMPLE_ADDR too. */
static void read_sample_id(struct cursor *in, uint64_t fields, struct perf_record *out)
{
	if (fields & PERF_SAMPLE_TID) {
		out->pid = cursor_host_u32(in);
		out->tid = cursor_host_u32(in);
	}
	out->time_ns = optional_u64(in, fields & PERF_SAMPLE_TIME, 0);
	out->sample.address = optional_u64(in, fields & PERF_SAMPLE_ADDR, 0);
	out->id = optional_u64(in, fields & PERF_SAMPLE_ID, out->id);
	optional_u64(in, fields & PERF_SAMPLE_STREAM_ID, 0);
	out->cpu = PERF_NO_ID;
	if (fields & PERF_SAMPLE_CPU) {
		out->cpu = cursor_host_u32(in);
		cursor_host_u32(in);
	}
}

/* Reads the header and the sample_id fields. Leaves `in` over the rest, and returns the type. */
static uint32_t read_lead(struct cursor *in, const struct perf_event_attr *attr,
			  struct perf_record *out)
{
	uint64_t fields = attr->sample_type;
	uint32_t type = cursor_host_u32(in);

	*out = (struct perf_record){ .pid = PERF_NO_ID, .tid = PERF_NO_ID, .cpu = PERF_NO_ID };
	out->misc = cursor_host_u16(in);
	cursor_host_u16(in);
	if (type == PERF_RECORD_SAMPLE) {
		out->id = optional_u64(in, fields & PERF_SAMPLE_IDENTIFIER, 0);
		out->sample.ip = optional_u64(in, fields & PERF_SAMPLE_IP, 0);
		read_sample_id(in, fields, out);
	} else if (attr->sample_id_all) {
		struct cursor body = cursor_part(in, in->left - words_for(fields & trailer_fields));

		read_sample_id(in, fields & trailer_fields, out);
		out->id = optional_u64(in, fields & PERF_SAMPLE_IDENTIFIER, out->id);
		*in = body;
	}
	return type;
}

bool perf_record_peek(const void *bytes, size_t size, const struct perf_event_attr *attr,
		      struct perf_record *out)
{
	struct cursor in = cursor_over(bytes, size);

	read_lead(&in, attr, out);
	return !in.failed;
}

static size_t times_bytes(uint64_t format)
{
	return words_for(format &
			 (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
}

static struct cursor read_counters(struct cursor *in, uint64_t format)
{
	size_t counter_bytes = 8 + words_for(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));

	if (!(format & PERF_FORMAT_GROUP))
		return cursor_part(in, counter_bytes + times_bytes(format));

	uint64_t count = cursor_host_u64(in);

	cursor_bytes(in, times_bytes(format));
	return counted_part(in, count, counter_bytes);
}

bool perf_next_counter(struct cursor *counters, uint64_t read_format, struct perf_counter *out)
{
	out->value = cursor_host_u64(counters);
	if (!(read_format & PERF_FORMAT_GROUP))
		cursor_bytes(counters, times_bytes(read_format));
	out->id = optional_u64(counters, read_format & PERF_FORMAT_ID, 0);
	optional_u64(counters, read_format & PERF_FORMAT_LOST, 0);
	return !counters->failed;
}

static struct cursor read_branches(struct cursor *in, uint64_t branch_type)
{
	uint64_t count = cursor_host_u64(in);

	optional_u64(in, branch_type & PERF_SAMPLE_BRANCH_HW_INDEX, 0);

	struct cursor branches = counted_part(in, count, BRANCH_ENTRY_BYTES);

	if (branch_type & BRANCH_HAS_COUNTERS)
		counted_part(in, count, sizeof(uint64_t));
	return branches;
}

static void read_up_to_stack(struct cursor *in, const struct perf_event_attr *attr,
			     struct perf_sample *sample)
{
	uint64_t fields = attr->sample_type;

	sample->period = optional_u64(in, fields & PERF_SAMPLE_PERIOD,
				      attr->freq ? 1 : MAX(attr->sample_period, 1));
	if (fields & PERF_SAMPLE_READ)
		sample->counters = read_counters(in, attr->read_format);
	if (fields & PERF_SAMPLE_CALLCHAIN)
		sample->callchain = counted_part(in, cursor_host_u64(in), sizeof(uint64_t));
	if (fields & PERF_SAMPLE_RAW)
		sample->raw = cursor_part(in, cursor_host_u32(in));
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		sample->branches = read_branches(in, attr->branch_sample_type);
	sample->register_abi = optional_u64(in, fields & PERF_SAMPLE_REGS_USER, 0);
	if (sample->register_abi)
		sample->registers = cursor_part(in, words_for(attr->sample_regs_user));
}

static void read_sample(struct cursor *in, const struct perf_event_attr *attr,
			struct perf_sample *sample)
{
	read_up_to_stack(in, attr, sample);

	uint64_t room = optional_u64(in, attr->sample_type & PERF_SAMPLE_STACK_USER, 0);

	if (room) {
		sample->stack = cursor_part(in, room);

		uint64_t copied = cursor_host_u64(in);

		sample->stack.left = MIN(sample->stack.left, copied);
	}
	sample->weight = optional_u64(in, attr->sample_type & PERF_SAMPLE_WEIGHT, 0);
	if (attr->sample_type & SAMPLE_WEIGHT_STRUCT)
		sample->weight = (uint32_t)cursor_host_u64(in);
	sample->data_source = optional_u64(in, attr->sample_type & PERF_SAMPLE_DATA_SRC, 0);
}

size_t perf_sample_tail_bytes(const struct perf_event_attr *attr)
{
	return words_for(attr->sample_type &
			 (PERF_SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_DATA_SRC));
}

size_t perf_sample_decode_lead(const void *bytes, size_t size, const struct perf_event_attr *attr,
			       struct perf_record *out)
{
	struct cursor in = cursor_over(bytes, size);

	if (read_lead(&in, attr, out) != PERF_RECORD_SAMPLE)
		return 0;
	read_up_to_stack(&in, attr, &out->sample);
	return optional_u64(&in, attr->sample_type & PERF_SAMPLE_STACK_USER, 0) ? size - in.left
										: 0;
}

static void read_file_identity(struct cursor *in, uint16_t misc, struct perf_map *map)
{
	if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		uint8_t size = cursor_u32(in); /* one byte, and padding */
		const uint8_t *bytes = cursor_bytes(in, MAP_BUILD_ID_BYTES);

		if (bytes && size && size <= MAP_BUILD_ID_BYTES) {
			map->id = (struct object_id){ OBJECT_ID_BUILD, size };
			memcpy(map->id.bytes, bytes, size);
		}
		return;
	}

	uint32_t major = cursor_host_u32(in);

	map->device = makedev(major, cursor_host_u32(in));
	map->inode = cursor_host_u64(in);
	map->generation = cursor_host_u64(in);
}

static void read_thread(struct cursor *in, struct perf_record *out)
{
	out->pid = cursor_host_u32(in);
	out->tid = cursor_host_u32(in);
}

static void read_map(struct cursor *in, uint32_t type, struct perf_record *out)
{
	struct perf_map *map = &out->map;

	read_thread(in, out);
	*map = (struct perf_map){ .start = cursor_host_u64(in) };
	map->size = cursor_host_u64(in);
	map->offset = cursor_host_u64(in);
	map->is_data = out->misc & PERF_RECORD_MISC_MMAP_DATA;
	if (type == PERF_RECORD_MMAP2) {
		read_file_identity(in, out->misc, map);
		cursor_host_u32(in); /* protection */
		map->is_shared = cursor_host_u32(in) & MAP_SHARED;
	}
	map->path = cursor_string(in);
}

static void read_task(struct cursor *in, struct perf_record *out)
{
	out->pid = cursor_host_u32(in);
	out->parent.pid = cursor_host_u32(in);
	out->tid = cursor_host_u32(in);
	out->parent.tid = cursor_host_u32(in);
}

static enum perf_record_kind read_body(struct cursor *in, uint32_t type,
				       const struct perf_event_attr *attr, struct perf_record *out)
{
	switch (type) {
	case PERF_RECORD_SAMPLE:
		read_sample(in, attr, &out->sample);
		return PERF_KIND_SAMPLE;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		read_map(in, type, out);
		return PERF_KIND_MAP;
	case PERF_RECORD_COMM:
		read_thread(in, out);
		out->name = cursor_string(in);
		return PERF_KIND_NAME;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		read_task(in, out);
		return type == PERF_RECORD_FORK ? PERF_KIND_FORK : PERF_KIND_EXIT;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		out->id = optional_u64(in, type == PERF_RECORD_LOST, out->id);
		out->lost = cursor_host_u64(in);
		return PERF_KIND_LOST;
	case PERF_RECORD_THROTTLE:
		return PERF_KIND_THROTTLE;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return PERF_KIND_SWITCH;
	case PERF_RECORD_KSYMBOL:
		out->ksymbol.address = cursor_host_u64(in);
		out->ksymbol.size = cursor_host_u32(in);
		cursor_host_u16(in); /* its type */
		out->ksymbol.is_removed =
			cursor_host_u16(in) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
		out->ksymbol.name = cursor_string(in);
		return PERF_KIND_KSYMBOL;
	case RECORD_CALLCHAIN_DEFERRED:
		out->deferred.cookie = cursor_host_u64(in);
		out->deferred.callchain = counted_part(in, cursor_host_u64(in), sizeof(uint64_t));
		return PERF_KIND_DEFERRED_CHAIN;
	default:
		return PERF_KIND_OTHER;
	}
}

bool perf_record_decode(const void *bytes, size_t size, const struct perf_event_attr *attr,
			struct perf_record *out)
{
	struct cursor in = cursor_over(bytes, size);
	uint32_t type = read_lead(&in, attr, out);

	out->kind = read_body(&in, type, attr, out);
	return !in.failed;
}
