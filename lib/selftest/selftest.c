#include "selftest/selftest.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdarg.h>

#include "base/clock.h"
#include "base/text.h"
#include "perf/open.h"
#include "selftest/machine_report.h"
#include "selftest/stack_check.h"
#include "selftest/subcommand.h"
#include "selftest/workloads.h"

enum {
	MULTIPLEXED_COPIES = 16, /* more than any core has counters */
	FEWEST_SAMPLES = 30,
	LEAST_WHOLE_PERCENT = 99,
	LEAST_SAMPLED_PERCENT = 75,
};

enum check_outcome {
	CHECK_PASSED,
	CHECK_FAILED,
	CHECK_SKIPPED,
};

struct selftest {
	const struct selftest_options *options;
	FILE *stream;
	struct phrase duration;
	char folder[PATH_MAX]; /* for logs; those of failed checks stay */
	unsigned outcomes[CHECK_SKIPPED + 1];
	unsigned log_count;

	/* The commands of the checks that failed, with their messages. */
	FILE *transcript;
	char *transcript_text;
	size_t transcript_size;
	long kept_size; /* what follows is dropped unless the current check fails */

	double default_weight; /* the cycles that the workload took with the default event */
	int cpu; /* of the kind of core that is being checked; -1 if there is one kind */
};

static void selftest_release(struct selftest *test)
{
	if (test->transcript)
		fclose(test->transcript);
	free(test->transcript_text);
	if (*test->folder)
		rmdir(test->folder);
}

PRINTF_LIKE(4)
static void conclude(struct selftest *test, enum check_outcome outcome, const char *name,
		     const char *format, ...)
{
	static const char *const words[] = { "ok", "FAILED", "skipped" };
	va_list arguments;

	fprintf(test->stream, "  %-8s%-26s ", words[outcome], name);
	va_start(arguments, format);
	vfprintf(test->stream, format, arguments);
	va_end(arguments);
	fputc('\n', test->stream);
	fflush(test->stream);
	test->outcomes[outcome]++;
	if (outcome == CHECK_FAILED)
		test->kept_size = ftell(test->transcript);
	fseek(test->transcript, test->kept_size, SEEK_SET);
}

static enum check_outcome outcome_of(bool is_right)
{
	return is_right ? CHECK_PASSED : CHECK_FAILED;
}

/* `pmcprof SUBCOMMAND FLAGS -- pmcprof selftest --workload NAME`. `start` ends with NULL. */
static struct error *run_on_workload(struct selftest *test, const char *const *start,
				     enum selftest_workload workload,
				     struct subcommand_result *result)
{
	const char *program = test->options->program;
	const char *end[] = { "--",
			      program,
			      "selftest",
			      "--workload",
			      selftest_workload_names[workload],
			      "-d",
			      test->duration.text,
			      NULL };
	const char *words[24] = { program };
	size_t count = 1;

	while (*start)
		words[count++] = *start++;
	memcpy(words + count, end, sizeof(end));
	return subcommand_run(words, test->cpu, test->transcript, result);
}

/* The lowest and highest count of a list of events. */
struct count_range {
	bool is_supported;
	double least, most;
};

static struct error *count_events(struct selftest *test, const char *events,
				  enum selftest_workload workload, struct count_range *range)
{
	SCOPED(subcommand_result) result = { 0 };
	json_t *counter;
	size_t index;

	TRY(run_on_workload(test, (const char *[]){ "stat", "--json", "-e", events, NULL },
			    workload, &result));

	json_auto_t *json = json_loads((char *)result.output.bytes, 0, NULL);

	*range = (struct count_range){ .is_supported = true };
	json_array_foreach(json_object_get(json, "counters"), index, counter)
	{
		double value = json_number_value(json_object_get(counter, "value"));
		const char *status = json_string_value(json_object_get(counter, "status"));

		range->is_supported &= !strstr(status ?: "", "supported");
		range->least = index ? MIN(range->least, value) : value;
		range->most = MAX(range->most, value);
	}
	if (result.output.size)
		fprintf(test->transcript, "    %s", (char *)result.output.bytes);
	return NULL;
}

static struct error *check_page_faults(struct selftest *test)
{
	struct count_range idle, faults;

	TRY(count_events(test, "page-faults", WORKLOAD_IDLE, &idle));
	TRY(count_events(test, "page-faults", WORKLOAD_FAULTS, &faults));

	double found = faults.most - idle.most;

	conclude(test, outcome_of(fabs(found / WORKLOAD_PAGE_FAULTS - 1) < 0.02),
		 "count page-faults", "%.0f, where %d were caused", found, WORKLOAD_PAGE_FAULTS);
	return NULL;
}

struct loop_check {
	const char *name;
	const char *event;
	unsigned copies;
	double least, most; /* for each round of the loop, and so with the program's start */
	const char *truth;
};

static const struct loop_check loop_checks[] = {
	{ "count instructions", "instructions:u", 1, 1.999, 2.04, "2" },
	{ "count branches", "branches:u", 1, 0.999, 1.02, "1" },
	{ "count cycles", "cycles:u", 1, 0.1, 20, "0.1 to 20" },
	{ "count while multiplexed", "branches:u", MULTIPLEXED_COPIES, 0.7, 1.3, "1" },
};

static struct error *check_loop(struct selftest *test, const struct loop_check *check)
{
	char events[MULTIPLEXED_COPIES * 16] = "", *end = events;
	struct count_range range;

	if (!WORKLOAD_HAS_LOOP) {
		conclude(test, CHECK_SKIPPED, check->name,
			 "no loop is known for this architecture");
		return NULL;
	}
	for (unsigned i = 0; i < check->copies; i++)
		end = stpcpy(stpcpy(end, i ? "," : ""), check->event);
	TRY(count_events(test, events, WORKLOAD_LOOP, &range));

	double least = range.least / WORKLOAD_LOOP_ROUNDS, most = range.most / WORKLOAD_LOOP_ROUNDS;
	enum check_outcome outcome = outcome_of(least >= check->least && most <= check->most);

	if (!range.is_supported)
		conclude(test, CHECK_SKIPPED, check->name, "this machine lacks the event");
	else if (check->copies == 1)
		conclude(test, outcome, check->name, "%.4f a round of a loop that has %s", most,
			 check->truth);
	else
		conclude(test, outcome, check->name,
			 "%.2f to %.2f branches a round of a loop that has %s", least, most,
			 check->truth);
	return NULL;
}

struct sampling_check {
	const char *name;
	const char *flags[5];
	bool is_precise; /* its callers may be guessed or missing */
};

/* The first is what `pmcprof record -- COMMAND` does. */
static const struct sampling_check sampling_checks[] = {
	{ "sample the default event", { NULL } },
	{ "sample at a fixed period", { "-e", "cycles:u", "-c", "1000003" } },
	{ "sample precisely", { "-e", "cycles:P" }, true },
};

struct recording_facts {
	struct phrase event;
	double frequency_hz; /* 0 at a fixed period */
	double weight;
	double whole_percent;
	int precision;
	struct stack_scores stacks;
};

static struct error *read_recording(struct selftest *test, const char *log,
				    struct recording_facts *facts)
{
	const char *program = test->options->program;
	SCOPED(subcommand_result) info = { 0 };
	SCOPED(subcommand_result) folded = { 0 };

	TRY(subcommand_run((const char *[]){ program, "info", "--json", log, NULL }, -1,
			   test->transcript, &info));
	TRY(subcommand_run((const char *[]){ program, "report", "--format", "folded", "--weight",
					     "samples", "--no-inline", log, NULL },
			   -1, test->transcript, &folded));

	json_auto_t *json = json_loads((char *)info.output.bytes, 0, NULL);
	json_t *event = json_array_get(json_object_get(json, "events"), 0);

	*facts = (struct recording_facts){
		.frequency_hz = json_number_value(json_object_get(event, "frequency_hz")),
		.weight = json_number_value(json_object_get(event, "weight")),
		.whole_percent = json_number_value(json_object_get(json, "whole_stacks")),
		.precision = (int)json_integer_value(json_object_get(event, "precision")),
		.stacks = stacks_check((char *)folded.output.bytes, test->transcript),
	};
	snprintf(facts->event.text, sizeof(facts->event.text), "%s",
		 json_string_value(json_object_get(event, "name")) ?: "no event");
	return NULL;
}

/*
 * How much of the work the samples stand for. The log's own coverage is no truth to check by, and
 * for a timer it also falls when the host takes the CPU away from a guest.
 */
static double sampled_percent(const struct selftest *test, const struct recording_facts *facts,
			      uint64_t samples)
{
	if (facts->frequency_hz)
		return 100 * (double)samples * NS_PER_S /
		       (facts->frequency_hz * (double)test->options->duration_ns);
	return test->default_weight ? 100 * facts->weight / test->default_weight : 100;
}

static void judge_recording(struct selftest *test, const struct sampling_check *check,
			    const struct recording_facts *facts)
{
	const struct stack_scores *stacks = &facts->stacks;
	uint64_t inside = stacks->right + stacks->incomplete + stacks->wrong;
	double heavy = percent_of(stacks->heavy, stacks->heavy + stacks->light);
	double right = percent_of(stacks->right, inside);

	if (check->is_precise && !facts->precision) {
		conclude(test, CHECK_SKIPPED, check->name, "this machine has no precise sampling");
		return;
	}
	if (inside < FEWEST_SAMPLES || inside < stacks->outside) {
		conclude(test, CHECK_FAILED, check->name,
			 "%s: only %" PRIu64 " samples in the workload's functions, and %" PRIu64
			 " elsewhere",
			 facts->event.text, inside, stacks->outside);
		return;
	}

	/* Five standard errors, and two points for the difference that code alignment makes. */
	double tolerance = 5 * sqrt(WORKLOAD_HEAVY_PERCENT * (100.0 - WORKLOAD_HEAVY_PERCENT) /
				    (double)inside) +
			   2;
	bool is_whole = right >= LEAST_WHOLE_PERCENT &&
			facts->whole_percent * (double)(inside + stacks->outside) >=
				LEAST_WHOLE_PERCENT * (double)inside - 1e-6;

	conclude(test,
		 outcome_of(!stacks->wrong && (is_whole || check->is_precise) &&
			    fabs(heavy - WORKLOAD_HEAVY_PERCENT) <= tolerance &&
			    sampled_percent(test, facts, inside) >= LEAST_SAMPLED_PERCENT),
		 check->name,
		 "%s: %s samples, %.0f%% of those due; a share of %d%% shows as %.1f%%;\n"
		 "%37sstacks %.1f%% whole, %.1f%% right, %" PRIu64 " with a false caller",
		 facts->event.text, text_count(inside).text, sampled_percent(test, facts, inside),
		 WORKLOAD_HEAVY_PERCENT, heavy, "", facts->whole_percent, right, stacks->wrong);
}

static struct error *check_sampling(struct selftest *test, const struct sampling_check *check,
				    bool *samples_cycles)
{
	SCOPED(subcommand_result) result = { 0 };
	struct recording_facts facts = { 0 };
	unsigned failed_before = test->outcomes[CHECK_FAILED];
	char log[PATH_MAX + 16];
	const char *start[3 + COUNT_OF(check->flags)] = { "record", "-o", log };

	if (check->flags[0] && !*samples_cycles) {
		conclude(test, CHECK_SKIPPED, check->name, "this machine cannot sample cycles");
		return NULL;
	}
	snprintf(log, sizeof(log), "%s/%u.pmc", test->folder, ++test->log_count);
	memcpy(start + 3, check->flags, sizeof(check->flags));
	TRY(run_on_workload(test, start, WORKLOAD_STACKS, &result));
	if (result.status) {
		conclude(test, CHECK_FAILED, check->name, "record ended with status %d",
			 result.status);
		return NULL;
	}
	TRY(read_recording(test, log, &facts));
	*samples_cycles = text_starts_with(facts.event.text, "cycles");
	if (check == sampling_checks)
		test->default_weight = facts.weight;
	judge_recording(test, check, &facts);
	if (test->outcomes[CHECK_FAILED] == failed_before)
		unlink(log);
	return NULL;
}

/* -1 if this process may not run on that kind of core. */
static int first_allowed_cpu(const struct pmu *core)
{
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0)
		ARRAY_EACH(cpu, &core->cpus)
			if (CPU_ISSET(*cpu, &allowed))
				return (int)*cpu;
	return -1;
}

/* core is NULL on a machine without a PMU. */
static struct error *check_core(struct selftest *test, const struct pmu *core)
{
	bool samples_cycles = false;

	if (core && !core->has_all_cpus) {
		test->cpu = first_allowed_cpu(core);
		fprintf(test->stream, "on %s:\n", core->name);
		if (test->cpu < 0) {
			conclude(test, CHECK_SKIPPED, "this kind of core",
				 "this process may not run there");
			return NULL;
		}
	}
	for (const struct loop_check *check = loop_checks;
	     check < loop_checks + COUNT_OF(loop_checks); check++) {
		if (core)
			TRY(check_loop(test, check));
		else
			conclude(test, CHECK_SKIPPED, check->name, "this machine has no PMU");
	}
	for (size_t i = 0; i < COUNT_OF(sampling_checks); i++)
		TRY(check_sampling(test, &sampling_checks[i], &samples_cycles));
	return NULL;
}

/* A refusal of all events is a matter of settings, and no fault to report. */
static struct error *check_permission(void)
{
	SCOPED(event_list) events = { 0 };
	AUTO_CLOSE int fd = -1;

	TRY(event_list_parse(&events, "page-faults"));
	return error_context(perf_open(events.items, &events.items[0].encodings.items[0].attr,
				       &(struct perf_place){ 0, -1, -1, -1 }, &fd),
			     "nothing can be checked");
}

static struct error *prepare(struct selftest *test)
{
	snprintf(test->duration.text, sizeof(test->duration.text), "%" PRIu64 "ms",
		 (uint64_t)(test->options->duration_ns / NS_PER_MS));
	TRY_ALLOC(test->transcript =
			  open_memstream(&test->transcript_text, &test->transcript_size));
	snprintf(test->folder, sizeof(test->folder), "%s/pmcprof-selftest-XXXXXX",
		 getenv("TMPDIR") ?: "/tmp");
	if (!mkdtemp(test->folder))
		return error_hint(error_system(errno, "cannot create %s", test->folder),
				  "set TMPDIR to a folder that you may write to");
	return NULL;
}

static void write_conclusion(struct selftest *test, bool has_pmu)
{
	const unsigned *outcomes = test->outcomes;

	fprintf(test->stream, "\n%u passed, %u failed, %u skipped\n", outcomes[CHECK_PASSED],
		outcomes[CHECK_FAILED], outcomes[CHECK_SKIPPED]);
	if (!has_pmu)
		fputs("Only software events and the timer were checked. This says nothing about hardware counters.\n",
		      test->stream);
	if (!outcomes[CHECK_FAILED] || fflush(test->transcript) != 0)
		return;
	fprintf(test->stream, "\nWhat the failed checks ran:\n%.*s", (int)test->kept_size,
		test->transcript_text);
	fputs("\nPlease report this as a bug, with all of the above", test->stream);
	if (rmdir(test->folder) != 0)
		fprintf(test->stream, " and the logs in %s", test->folder);
	fputs(".\n", test->stream);
}

struct error *selftest_run(const struct selftest_options *options, FILE *stream, bool *has_failed)
{
	SCOPED(selftest) test = { options, stream, .cpu = -1 };
	SCOPED(pmus) cores = { 0 };

	TRY(check_permission());
	TRY(pmus_load(NULL, true, &cores));
	TRY(prepare(&test));
	machine_report_write(&cores, stream);
	fputc('\n', stream);
	TRY(check_page_faults(&test));
	if (!cores.count)
		TRY(check_core(&test, NULL));
	ARRAY_EACH(core, &cores)
		TRY(check_core(&test, core));
	write_conclusion(&test, cores.count > 0);
	*has_failed = test.outcomes[CHECK_FAILED] > 0;
	return NULL;
}
