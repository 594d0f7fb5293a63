#include "count/meter.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/ioctl.h>

/* Counters are turned on and read one after another, so their times never quite agree. */
#define NEARLY_ALL 0.998

const struct event meter_dummy = { .name = "threads", .has_named_levels = true };

struct perf_event_attr meter_dummy_attr(void)
{
	return (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_DUMMY,
					 .disabled = true,
					 .exclude_kernel = true,
					 .exclude_hv = true };
}

static size_t clock_column(const struct meter *meter)
{
	return meter->width - 1;
}

struct error *meter_prepare(struct meter *meter, const struct count_options *options)
{
	const struct event_list *events = options->events;

	*meter = (struct meter){ .options = options, .width = events->count + 1, .turn_count = 1 };
	meter->starts_at_exec = target_kind(options->target) == TARGET_COMMAND &&
				!(options->cpus && options->cpus->count);
	TRY_ALLOC(meter->columns = calloc(meter->width, sizeof(*meter->columns)));
	for (size_t i = 0; i < events->count; i++) {
		uint32_t type = events->items[i].encodings.items[0].attr.type;

		meter->columns[i].is_software =
			type == PERF_TYPE_SOFTWARE || type == PERF_TYPE_TRACEPOINT;
		ARRAY_EACH(cpu, target_online_cpus(options->target))
			meter->columns[i].is_on_one_kind |=
				!event_encoding_on(&events->items[i], *cpu);
	}
	return NULL;
}

void meter_release(struct meter *meter)
{
	for (struct bank *bank = LIST_FIRST(&meter->banks), *next; bank; bank = next) {
		next = LIST_NEXT(bank, link);
		bank_close(bank);
	}
	free(meter->columns);
}

void meter_plan_turns(struct meter *meter)
{
	const struct event_list *events = meter->options->events;
	size_t taken = 0;

	/* A group is never split, even if it is larger than a turn. */
	for (size_t first = 0, end; first < events->count; first = end) {
		size_t size = 0;

		for (end = first; end < events->count && events->items[end].leader == first; end++)
			size += !meter->columns[end].is_refused;
		if (taken && size && taken + size > meter->options->rotation) {
			meter->turn_count++;
			taken = 0;
		}
		taken += size;
		for (size_t i = first; i < end; i++)
			meter->columns[i].turn = meter->turn_count - 1;
	}
}

static bool has_turn(const struct meter *meter, size_t column)
{
	return column == clock_column(meter) || meter->columns[column].turn == meter->turn;
}

static void switch_bank(const struct meter *meter, const struct bank *bank, bool with_clock,
			bool is_on)
{
	ARRAY_EACH(slot, &bank->slots)
		if (slot->is_leader && has_turn(meter, slot->column) &&
		    (with_clock || slot->column != clock_column(meter)))
			ioctl(slot->fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void meter_set_counting(struct meter *meter, bool is_counting)
{
	meter->is_counting = is_counting;
	if (is_counting && meter->starts_at_exec)
		return;
	for (struct bank *bank = LIST_FIRST(&meter->banks); bank; bank = LIST_NEXT(bank, link))
		switch_bank(meter, bank, true, is_counting);
}

void meter_next_turn(struct meter *meter)
{
	size_t old_turn = meter->turn;
	size_t new_turn = (old_turn + 1) % meter->turn_count;

	/* Bank by bank, so that none goes without counters while the others are switched. */
	for (struct bank *bank = LIST_FIRST(&meter->banks); bank; bank = LIST_NEXT(bank, link)) {
		meter->turn = old_turn;
		switch_bank(meter, bank, false, false);
		meter->turn = new_turn;
		switch_bank(meter, bank, false, true);
	}
	meter->turn = new_turn;
}

void meter_inherit(const struct meter *meter, struct perf_event_attr *attr)
{
	attr->inherit = true;
	attr->inherit_thread = meter->options->leaves_out_children;
}

static bool is_gone(const struct error *error)
{
	return error && (error->code == ESRCH || error->code == ENODEV);
}

struct error *meter_open(const struct event *event, struct perf_event_attr *attr,
			 const struct perf_place *place, int *fd)
{
	AUTO(error) *error = perf_open(event, attr, place, fd);

	return is_gone(error) ? NULL : TAKE(error);
}

static struct error *open_slot(const struct meter *meter, struct bank *bank,
			       const struct event *event, struct perf_event_attr *attr,
			       struct slot slot, int group_fd)
{
	struct perf_place place = bank->place;

	place.group_fd = group_fd;
	slot.is_leader = group_fd < 0;
	attr->sample_period = attr->freq = 0;
	attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr->disabled = slot.is_leader;
	attr->enable_on_exec = slot.is_leader && meter->starts_at_exec && !meter->is_counting &&
			       has_turn(meter, slot.column);
	attr->inherit_stat = bank->reach == BANK_TELLS_EXITS;
	if (bank->reach != BANK_ALONE)
		meter_inherit(meter, attr);
	TRY(ARRAY_RESERVE(&bank->slots, bank->slots.count + 1));
	TRY(perf_open(event, attr, &place, &slot.fd));
	return ARRAY_PUSH(&bank->slots, slot);
}

/* With several kinds of core, a group becomes one group on each kind. */
static int group_fd_for(const struct meter *meter, const struct bank *bank, size_t column,
			size_t encoding)
{
	const struct event *events = meter->options->events->items;

	ARRAY_EACH(slot, &bank->slots)
		if (slot->is_leader && slot->encoding == encoding &&
		    events[slot->column].leader == events[column].leader &&
		    events[slot->column].encodings.count == events[column].encodings.count)
			return slot->fd;
	return -1;
}

static struct error *open_column(struct meter *meter, struct bank *bank, size_t index)
{
	const struct event *event = &meter->options->events->items[index];
	struct column *column = &meter->columns[index];

	for (size_t i = 0; i < event->encodings.count; i++) {
		const struct event_encoding *encoding = &event->encodings.items[i];
		struct perf_event_attr attr = encoding->attr;

		if (bank->place.cpu >= 0 && encoding->cpus.count &&
		    !id_list_contains(&encoding->cpus, bank->place.cpu))
			continue;
		if (column->lacks_kernel)
			attr.exclude_kernel = attr.exclude_hv = true;
		TRY(open_slot(meter, bank, event, &attr,
			      (struct slot){ .column = index, .encoding = i },
			      group_fd_for(meter, bank, index, i)));
		column->lacks_kernel = attr.exclude_kernel && !encoding->attr.exclude_kernel;
		column->was_opened = true;
	}
	return NULL;
}

/* Takes the error, and keeps it if the rest should not go on without that event. */
static struct error *consider_refusal(struct meter *meter, const struct bank *bank, size_t index,
				      struct error *refusal)
{
	AUTO(error) *error = refusal;
	struct column *column = &meter->columns[index];
	bool is_forbidden = error->code == EACCES || error->code == EPERM;

	if (!meter->options->skips_refused || !(is_forbidden || perf_error_is_unsupported(error)))
		return TAKE(error);
	if (is_forbidden) {
		struct perf_event_attr attr = meter_dummy_attr();
		AUTO_CLOSE int fd = perf_try_open(&attr, &bank->place);

		/* It is the place that is forbidden, whatever the event. */
		if (fd < 0)
			return TAKE(error);
	}
	/* One kind of core may lack what another has. */
	column->is_on_one_kind |= column->was_opened;
	column->is_refused = !column->was_opened;
	if (is_forbidden && !meter->has_told_forbidden) {
		error_print(error, meter->options->messages);
		meter->has_told_forbidden = true;
	}
	column->refusal = is_forbidden ? COUNT_FORBIDDEN : COUNT_UNSUPPORTED;
	return NULL;
}

static struct error *fill_bank(struct meter *meter, struct bank *bank)
{
	struct perf_event_attr clock = meter_dummy_attr();

	for (size_t i = 0; i < clock_column(meter); i++) {
		struct error *error =
			meter->columns[i].is_refused ? NULL : open_column(meter, bank, i);

		if (error)
			TRY(consider_refusal(meter, bank, i, error));
	}
	/* In these two cases, the time that an event was enabled is not the time that it should
	 * count. */
	if (meter->turn_count > 1 || (bank->place.tid >= 0 && bank->place.cpu >= 0))
		return open_slot(meter, bank, &meter_dummy, &clock,
				 (struct slot){ .column = clock_column(meter) }, -1);
	return NULL;
}

struct error *bank_open(struct meter *meter, struct perf_place place, enum bank_reach reach,
			struct bank **out)
{
	struct bank *bank;

	*out = NULL;
	TRY_ALLOC(bank = calloc(1, sizeof(*bank)));
	*bank = (struct bank){ .place = place, .reach = reach };
	LIST_INSERT_HEAD(&meter->banks, bank, link);

	AUTO(error) *error = fill_bank(meter, bank);

	if (error) {
		bank_close(bank);
		return is_gone(error) ? NULL : TAKE(error);
	}
	if (meter->is_counting)
		switch_bank(meter, bank, true, true);
	*out = bank;
	return NULL;
}

void bank_close(struct bank *bank)
{
	if (!bank)
		return;
	LIST_REMOVE(bank, link);
	ARRAY_EACH(slot, &bank->slots)
		close(slot->fd);
	free(bank->slots.items);
	free(bank);
}

void reading_add_slot(struct reading *reading, const struct slot_values *values)
{
	/* A thread is on one CPU and kind of core at a time, while all its slots are enabled. */
	reading->value += values->value;
	reading->running_ns += values->running_ns;
	reading->enabled_ns = MAX(reading->enabled_ns, values->enabled_ns);
	reading->slot_count++;
}

void readings_settle(const struct meter *meter, struct reading *readings)
{
	const struct reading *clock = &readings[clock_column(meter)];

	for (size_t i = 0; i < clock_column(meter); i++) {
		struct reading *reading = &readings[i];

		if (!reading->slot_count)
			continue;
		if (meter->columns[i].is_software && meter->turn_count == 1)
			reading->wanted_ns = reading->running_ns;
		else
			reading->wanted_ns =
				clock->slot_count ? clock->running_ns : reading->enabled_ns;
	}
}

static void read_slots(struct bank *bank, struct reading *readings)
{
	ARRAY_EACH(slot, &bank->slots) {
		struct slot_values values;

		/* A pinned event that lost its counter reads as empty, and keeps its last values.
		 */
		if (read(slot->fd, &values, sizeof(values)) == sizeof(values))
			slot->values = values;
		reading_add_slot(&readings[slot->column], &slot->values);
	}
}

void banks_add_to(const struct meter *meter, struct bank *const *banks, size_t count,
		  struct reading *sums)
{
	struct reading readings[EVENT_MOST_IN_LIST + 1];

	memset(readings, 0, meter->width * sizeof(*readings));
	for (size_t i = 0; i < count; i++)
		read_slots(banks[i], readings);
	/* Several slots on a whole CPU are uncore units, which run side by side. */
	for (size_t i = 0; count && banks[0]->place.tid < 0 && i < meter->width; i++)
		readings[i].running_ns /= readings[i].slot_count ?: 1;
	readings_settle(meter, readings);
	readings_add(meter, sums, readings);
}

void readings_add(const struct meter *meter, struct reading *sums, const struct reading *more)
{
	for (size_t i = 0; i < meter->width; i++) {
		sums[i].value += more[i].value;
		sums[i].enabled_ns += more[i].enabled_ns;
		sums[i].running_ns += more[i].running_ns;
		sums[i].wanted_ns += more[i].wanted_ns;
		sums[i].missed_ns += more[i].missed_ns;
		sums[i].slot_count += more[i].slot_count;
	}
}

void readings_subtract(const struct meter *meter, struct reading *sums, const struct reading *less)
{
	for (size_t i = 0; i < meter->width; i++) {
		sums[i].value -= MIN(sums[i].value, less[i].value);
		sums[i].enabled_ns -= MIN(sums[i].enabled_ns, less[i].enabled_ns);
		sums[i].running_ns -= MIN(sums[i].running_ns, less[i].running_ns);
		sums[i].wanted_ns -= MIN(sums[i].wanted_ns, less[i].wanted_ns);
		sums[i].missed_ns -= MIN(sums[i].missed_ns, less[i].missed_ns);
	}
}

void readings_over(const struct meter *meter, enum count_span span, const struct reading *now,
		   struct reading *last, struct reading *shown)
{
	memcpy(shown, now, meter->width * sizeof(*now));
	if (span == COUNT_SINCE_LAST_READ)
		readings_subtract(meter, shown, last);
	memcpy(last, now, meter->width * sizeof(*now));
}

static bool is_nearly(uint64_t part_ns, uint64_t whole_ns)
{
	return (double)part_ns >= NEARLY_ALL * (double)whole_ns;
}

struct count reading_scale(const struct meter *meter, size_t index, const struct reading *reading)
{
	const struct column *column = &meter->columns[index];
	struct count count = { COUNT_COUNTED, reading->value, reading->wanted_ns,
			       reading->running_ns };

	if (column->is_refused)
		return (struct count){ .state = column->refusal };
	if (!reading->slot_count)
		return (struct count){ .state = COUNT_NOT_COUNTED };

	uint64_t measured_ns = column->is_on_one_kind ? reading->enabled_ns : count.running_ns;

	if (is_nearly(count.running_ns, count.wanted_ns))
		count.wanted_ns = count.running_ns;
	else if (measured_ns && !is_nearly(measured_ns, count.wanted_ns))
		count.value = llround((double)count.value * (double)count.wanted_ns /
				      (double)measured_ns);
	count.was_displaced =
		!is_nearly(count.running_ns, MIN(reading->enabled_ns, count.wanted_ns));
	/* A thread's start is unlike the rest of it, so this lowers the coverage and is not made
	 * up. */
	count.wanted_ns += reading->missed_ns;
	if (!count.running_ns && !count.value)
		count.state = count.wanted_ns ? COUNT_NOT_COUNTED : COUNT_IDLE;
	return count;
}
