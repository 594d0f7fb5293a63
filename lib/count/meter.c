#include "count/meter.h"

#include <errno.h>
#include <sys/ioctl.h>

const struct event meter_dummy = { .name = "threads", .has_named_levels = true };

struct perf_event_attr meter_dummy_attr(void)
{
	return (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_DUMMY,
					 .disabled = true,
					 .exclude_kernel = true,
					 .exclude_hv = true };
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
	return column == meter_clock_column(meter) || meter->columns[column].turn == meter->turn;
}

static void switch_bank(const struct meter *meter, const struct bank *bank, bool with_clock,
			bool is_on)
{
	ARRAY_EACH(slot, &bank->slots)
		if (slot->is_leader && has_turn(meter, slot->column) &&
		    (with_clock || slot->column != meter_clock_column(meter)))
			ioctl(slot->fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void meter_set_counting(struct meter *meter, bool is_counting)
{
	meter->is_counting = is_counting;
	meter->has_started |= is_counting;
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
	attr->enable_on_exec = slot.is_leader && meter->starts_at_exec && !meter->has_started &&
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

	for (size_t i = 0; i < meter_clock_column(meter); i++) {
		struct error *error =
			meter->columns[i].is_refused ? NULL : open_column(meter, bank, i);

		if (error)
			TRY(consider_refusal(meter, bank, i, error));
	}
	/* In these two cases, the time that an event was enabled is not the time that it should
	 * count. */
	if (meter->turn_count > 1 || (bank->place.tid >= 0 && bank->place.cpu >= 0))
		return open_slot(meter, bank, &meter_dummy, &clock,
				 (struct slot){ .column = meter_clock_column(meter) }, -1);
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

struct error *banks_open(struct banks *banks, struct meter *meter, uint32_t tid,
			 const struct id_list *cpus, enum bank_reach reach)
{
	for (size_t i = 0; i < (cpus ? cpus->count : 1); i++) {
		struct perf_place place = { (pid_t)tid, cpus ? (int)cpus->items[i] : -1, -1, -1 };
		struct bank *bank;

		TRY(bank_open(meter, place, reach, &bank));
		if (bank)
			TRY(ARRAY_PUSH(banks, bank));
	}
	return NULL;
}

void banks_close(struct banks *banks)
{
	ARRAY_EACH(bank, banks)
		bank_close(*bank);
	free(banks->items);
	*banks = (struct banks){ 0 };
}
