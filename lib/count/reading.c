/* From the kernel's figures to counts. */
#include "count/meter.h"

#include <math.h>
#include <string.h>

/* Counters are turned on and read one after another, so their times never quite agree. */
#define NEARLY_ALL 0.998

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
	const struct reading *clock = &readings[meter_clock_column(meter)];

	for (size_t i = 0; i < meter_clock_column(meter); i++) {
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
