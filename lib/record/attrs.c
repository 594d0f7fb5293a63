#include "record/attrs.h"

#include <math.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/file.h"
#include "perf/ring.h"
#include "record/sizes.h"

#define READ_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

/* What the attrs of a recording have in common. */
struct attr_settings {
	uint32_t copy_bytes;
	bool starts_paused;
	uint64_t read_format;
};

struct perf_event_attr attr_for_side_band(const struct sampled_events *events,
					  const struct sampling *sampling)
{
	struct perf_event_attr attr = ring_dummy_attr();

	attr.ksymbol = events->kernel_has_ksymbol;
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = true;
	attr.mmap_data = sampling->records_data;
	attr.inherit = sampling_is_per_thread(sampling);
	attr.enable_on_exec = target_kind(sampling->target) == TARGET_COMMAND;
	return attr;
}

struct perf_event_attr attr_for_reference(const struct sampled_event *leader)
{
	struct perf_event_attr attr = ring_dummy_attr();

	attr.read_format = READ_TIMES;
	attr.inherit = sampling_is_per_thread(leader->sampling);
	attr.inherit_thread = attr.inherit && leader->sampling->leaves_out_children;
	attr.enable_on_exec = leader->attrs.items->enable_on_exec;
	return attr;
}

static bool kernel_accepts(struct perf_event_attr attr)
{
	AUTO_CLOSE int fd = perf_try_open(&attr, &(struct perf_place){ 0, -1, -1, -1 });

	return fd >= 0;
}

/* Inheriting with PERF_SAMPLE_READ needs Linux 6.12, and inherit_thread needs 5.13. */
static bool can_be_inherited(const struct sampled_event *leader)
{
	struct perf_event_attr attr = ring_dummy_attr();

	if (!leader->member_count && !leader->sampling->leaves_out_children)
		return true;
	attr.inherit = true;
	attr.inherit_thread = leader->sampling->leaves_out_children;
	attr.sample_type |= leader->member_count ? PERF_SAMPLE_READ : 0;
	return kernel_accepts(attr);
}

/* PERF_FORMAT_LOST came with Linux 6.0. */
static uint64_t best_read_format(void)
{
	struct perf_event_attr attr = ring_dummy_attr();

	attr.read_format = READ_TIMES | PERF_FORMAT_LOST;
	return kernel_accepts(attr) ? attr.read_format : READ_TIMES;
}

/* PERF_RECORD_KSYMBOL, which tells of BPF programs as they load, came with Linux 5.1. */
static bool kernel_has_ksymbol(void)
{
	struct perf_event_attr attr = ring_dummy_attr();

	attr.ksymbol = true;
	return kernel_accepts(attr);
}

/*
 * A program that repeats itself at the sampling frequency would be sampled at the same point every
 * time. So the real frequency is lower by a random 1 to 2%: the samples then sweep through the
 * program's cycle every 50 to 100 samples. Weights stay right, as each sample has its true period.
 */
static void set_frequency(const struct sampled_event *sampled, struct perf_event_attr *attr)
{
	uint64_t now_ns = clock_now_ns();
	double slowing = 1.01 + (double)(XXH3_64bits(&now_ns, sizeof(now_ns)) % 10000) / 1e6;
	double hz = (double)sampled->frequency_hz;

	attr->freq = true;
	attr->sample_freq = sampled->frequency_hz;
	if (sampled->frequency_hz > max_sample_rate_hz())
		return; /* for the kernel to refuse */
	if (sampled->event->counts_time) {
		attr->freq = false;
		attr->sample_period = (uint64_t)(NS_PER_S * slowing / hz);
	} else {
		attr->sample_freq = llround(hz / slowing);
	}
}

static void set_stack_fields(const struct sampling *sampling, uint32_t copy_bytes,
			     struct perf_event_attr *attr)
{
	enum unwind_mode mode = sampling_unwind_mode(sampling);

	if (mode == UNWIND_NONE)
		return;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->sample_max_stack = MIN(file_read_number(0, "/proc/sys/kernel/perf_event_max_stack"),
				     LOG_DEEPEST_STACK);
	if (mode == UNWIND_FP)
		return;
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user = arch_native()->perf_mask;
	attr->sample_stack_user = copy_bytes;
}

static void set_leader_fields(const struct sampled_event *leader,
			      const struct attr_settings *settings, struct perf_event_attr *attr)
{
	attr->disabled = attr->sample_id_all = true;
	/* Context switches are followed even while paused, to know when each wait began. */
	attr->enable_on_exec = target_kind(leader->sampling->target) == TARGET_COMMAND &&
			       (!settings->starts_paused || leader->is_off_cpu);
	attr->context_switch = leader->is_off_cpu;
	attr->sample_period = leader->period;
	if (leader->frequency_hz)
		set_frequency(leader, attr);
	/* With PERF_SAMPLE_PERIOD, a software event ignores its period and samples every time. */
	attr->sample_type = ring_dummy_attr().sample_type | PERF_SAMPLE_IP |
			    (attr->freq ? PERF_SAMPLE_PERIOD : 0);
	attr->read_format = settings->read_format;
	if (leader->is_heap)
		return;
	if (leader->member_count) {
		attr->sample_type |= PERF_SAMPLE_READ;
		attr->read_format |= PERF_FORMAT_GROUP | PERF_FORMAT_ID;
	}
	if (leader->sampling->records_branches && !leader->is_off_cpu) {
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
		attr->branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
	}
	if (leader->sampling->records_data && !leader->is_off_cpu)
		attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC;
	set_stack_fields(leader->sampling, settings->copy_bytes, attr);
}

static struct error *make_event_attrs(struct sampled_event *sampled, bool is_leader,
				      const struct attr_settings *settings)
{
	const struct sampling *sampling = sampled->sampling;

	ARRAY_EACH(encoding, &sampled->event->encodings) {
		struct perf_event_attr attr = encoding->attr;

		attr.use_clockid = true;
		attr.clockid = ring_dummy_attr().clockid;
		attr.inherit =
			sampling_follows_new_threads(sampling) && !sampled->is_opened_at_fork;
		attr.inherit_thread = attr.inherit && sampling->leaves_out_children;
		attr.sample_period = attr.freq = 0;
		if (is_leader)
			set_leader_fields(sampled, settings, &attr);
		TRY(ARRAY_PUSH(&sampled->attrs, attr));
	}
	return NULL;
}

struct error *attrs_make(struct sampled_events *events, const struct record_options *options,
			 uint64_t ring_bytes)
{
	struct attr_settings settings = { stack_copy_bytes(events, options, ring_bytes),
					  record_starts_paused(options), best_read_format() };

	events->kernel_has_ksymbol =
		settings.read_format & PERF_FORMAT_LOST || kernel_has_ksymbol();
	ARRAY_EACH(sampled, events) {
		bool is_leader = sampled_event_is_leader(events, sampled);

		sampled->is_opened_at_fork =
			is_leader ? sampling_follows_new_threads(sampled->sampling) &&
					    !can_be_inherited(sampled)
				  : events->items[sampled->leader].is_opened_at_fork;
		TRY(make_event_attrs(sampled, is_leader, &settings));
	}
	return NULL;
}
