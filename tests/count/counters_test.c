#include "../support/unit.h"

#include <poll.h>

#include "count/counters.h"

struct heard {
	size_t count;
	uint64_t sum;
};

static struct error *hear(void *context, const struct log_count *count)
{
	struct heard *heard = context;

	heard->count++;
	heard->sum += count->value;
	return NULL;
}

/* Runs a shell that starts three processes, and returns the first event's total. */
static uint64_t count_shell(struct count_options options)
{
	char *command[] = { "sh", "-c", "sleep 0.1; sleep 0.1; sleep 0.1; :", NULL };
	struct target_options target_options = { .command = command };
	AUTO(target) *target = NULL;
	AUTO(counters) *counters = NULL;
	const struct count_rows *rows;

	assert_ok(target_create(&target_options, &target));
	options.target = target;
	options.listener = hear;
	assert_ok(counters_create(&options, &counters));
	assert_ok(counters_start(counters));
	assert_ok(target_start(target));
	while (!target_is_over(target)) {
		poll((struct pollfd[]){ { target_fd(target), POLLIN },
					{ counters_fd(counters), POLLIN } },
		     2, -1);
		assert_ok(counters_serve(counters));
	}
	assert_ok(counters_stop(counters));
	assert_int_equal(target_finish(target), 0);
	assert_ok(counters_read(counters, COUNT_SINCE_START, &rows));
	return rows->items[0].counts[0].value;
}

static void each_process_is_told_at_its_exit(void **state)
{
	SCOPED(event_list) events = { 0 };
	struct heard heard = { 0 };

	assert_ok(event_list_parse(&events, "page-faults"));

	uint64_t total = count_shell(
		(struct count_options){ &events, .tells_exits = true, .context = &heard });

	assert_int_equal(heard.count, 4);
	/* Equal, but for kernels that report no exits. */
	assert_in_range(heard.sum, 1, total);
}

static void counts_at_switches_add_up_to_no_more_than_the_total(void **state)
{
	SCOPED(event_list) events = { 0 };
	struct heard heard = { 0 };

	if (geteuid() != 0) {
		print_message("context switches need root\n");
		skip();
	}
	assert_ok(event_list_parse(&events, "page-faults"));

	uint64_t total = count_shell(
		(struct count_options){ &events, .tells_switches = true, .context = &heard });

	assert_true(heard.count >= 3);
	assert_in_range(heard.sum, total / 10, total);
}

static void children_can_be_left_out(void **state)
{
	SCOPED(event_list) events = { 0 };

	assert_ok(event_list_parse(&events, "page-faults"));

	uint64_t all = count_shell((struct count_options){ &events });

	assert_in_range(count_shell((struct count_options){ &events, .leaves_out_children = true }),
			1, all / 2);
}

/* Two kinds of core, played by the same software event twice. */
static void the_encodings_of_an_event_are_summed(void **state)
{
	SCOPED(event_list) events = { 0 };

	assert_ok(event_list_parse(&events, "page-faults"));

	uint64_t once = count_shell((struct count_options){ &events });

	assert_ok(ARRAY_PUSH(&events.items[0].encodings, events.items[0].encodings.items[0]));
	assert_in_range(count_shell((struct count_options){ &events }), once * 18 / 10,
			once * 22 / 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_process_is_told_at_its_exit),
		cmocka_unit_test(counts_at_switches_add_up_to_no_more_than_the_total),
		cmocka_unit_test(children_can_be_left_out),
		cmocka_unit_test(the_encodings_of_an_event_are_summed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
