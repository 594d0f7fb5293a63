#include "compare/runner.h"

#include <math.h>
#include <paths.h>
#include <sched.h>
#include <wordexp.h>

#include "base/clock.h"
#include "base/text.h"
#include "compare/confine.h"
#include "record/events.h"

/* What a shell would expand anew for each run, or wordexp would misread. */
#define SHELL_CHARACTERS "$`*?[#"

enum {
	/* Each pair has its own rate, so that no rate stays in step with the program's loops. */
	LEAST_FREQUENCY_HZ = 3500,
	MOST_FREQUENCY_HZ = 4500,
	/* Two larger commands would compete for memory. */
	MOST_SHARING_KIB = 256 << 10,
	/* One trial of sharing a CPU may fail by noise alone. */
	SHARING_TRIALS = 2,
};

struct runner {
	const struct runner_options *options;
	struct run_inheritance inheritance;
	wordexp_t words[DIFF_SIDES];
	bool uses_shell;
	bool shares_cpu;
	bool has_told; /* the recorder's notices, which are the same for each run */
	struct event_list instructions;
	uint64_t frequency_hz;
	unsigned short random[3];
	struct run *failed;
};

/* How the two commands of a pair are run. */
enum pair_manner {
	IN_TURN,
	IN_TURN_CONFINED,
	ON_ONE_CPU, /* confined too */
};

/* A shell's start would dilute the change. If one side needs a shell, both get one. */
static bool split_words(const char *command, wordexp_t *words)
{
	wordexp_t split;

	if (strpbrk(command, SHELL_CHARACTERS) || wordexp(command, &split, WRDE_NOCMD) != 0)
		return false;
	*words = split;
	return words->we_wordc && !strchr(words->we_wordv[0], '=');
}

struct error *runner_create(const struct runner_options *options, struct runner **out)
{
	uint64_t seed = clock_now_ns();
	struct runner *runner;

	TRY_ALLOC(*out = runner = calloc(1, sizeof(*runner)));
	runner->options = options;
	runner->inheritance = run_inheritance_now();
	for (size_t i = 0; i < COUNT_OF(runner->random); i++)
		runner->random[i] = (unsigned short)(seed >> 16 * i);
	for (size_t side = 0; side < DIFF_SIDES; side++)
		runner->uses_shell |= !split_words(options->commands[side], &runner->words[side]);
	return event_list_parse(&runner->instructions, "instructions");
}

void runner_destroy(struct runner *runner)
{
	run_cleanup(&runner->failed);
	for (size_t side = 0; side < DIFF_SIDES; side++)
		if (runner->words[side].we_wordv)
			wordfree(&runner->words[side]);
	event_list_release(&runner->instructions);
	free(runner);
}

/* The runs that go on at one time: one, or both. */
struct run_group {
	size_t count;
	enum diff_side_index sides[DIFF_SIDES];
	struct run *runs[DIFF_SIDES];
	char *shell_words[DIFF_SIDES][4];
};

static void run_group_release(struct run_group *group)
{
	for (size_t i = 0; i < group->count; i++)
		run_cleanup(&group->runs[i]);
}

static struct error *create_runs(struct runner *runner, const struct pair_logs *logs,
				 enum pair_manner manner, struct run_group *group)
{
	int cpu = manner == ON_ONE_CPU ? sched_getcpu() : -1;

	for (size_t i = 0; i < group->count; i++) {
		enum diff_side_index side = group->sides[i];
		char *command = runner->options->commands[side];
		struct run_options options = {
			.command = runner->uses_shell ? group->shell_words[i]
						      : runner->words[side].we_wordv,
			.description = command,
			.log_path = logs->paths[side],
			.inheritance = &runner->inheritance,
			.instructions = runner->instructions.count ? &runner->instructions : NULL,
			.frequency_hz = runner->frequency_hz,
			.is_confined = manner != IN_TURN,
			.cpu = cpu,
			.messages = runner->has_told ? NULL : runner->options->messages,
		};

		memcpy(group->shell_words[i], (char *[]){ _PATH_BSHELL, "-c", command, NULL },
		       sizeof(group->shell_words[i]));
		unlink(options.log_path);
		TRY(run_create(&options, &group->runs[i]));
		runner->has_told = true;
	}
	return NULL;
}

/* A terminal's Ctrl-C may end the command a moment before we see it ourselves. */
static bool is_interrupt_pending(void)
{
	sigset_t pending;

	return sigpending(&pending) == 0 && sigismember(&pending, SIGINT);
}

static struct error *describe_failure(const struct runner *runner, enum diff_side_index side,
				      int status)
{
	return error_hint(error_create("%s failed with status %d: %s",
				       side == DIFF_BEFORE ? "BEFORE" : "AFTER", status,
				       runner->options->commands[side]),
			  "both commands must succeed each time; if that status is expected, add "
			  "`|| true` to the command");
}

/* Sets *broke_out if a command did what a confined one may not. */
static struct error *run_at_once(struct runner *runner, const struct pair_logs *logs,
				 enum pair_manner manner, struct run_group *group,
				 struct run_pair *pair, bool *broke_out)
{
	TRY(create_runs(runner, logs, manner, group));

	AUTO(error) *error = run_all(group->runs, group->count);

	for (size_t i = 0; i < group->count; i++) {
		const struct run_result *result = run_result(group->runs[i]);

		pair->sides[group->sides[i]] = *result;
		if (result->was_signalled || is_interrupt_pending())
			pair->outcome = PAIR_INTERRUPTED;
		*broke_out |= manner != IN_TURN && result->status == CONFINE_BROKEN_STATUS;
	}
	if (pair->outcome == PAIR_INTERRUPTED || *broke_out)
		return NULL;
	TRY(TAKE(error));
	for (size_t i = 0; i < group->count; i++) {
		enum diff_side_index side = group->sides[i];

		if (pair->sides[side].status) {
			runner->failed = TAKE(group->runs[i]);
			return describe_failure(runner, side, pair->sides[side].status);
		}
		if (logs->read)
			TRY(logs->read(logs->context, side, logs->paths[side]));
	}
	return NULL;
}

static struct error *run_both(struct runner *runner, const struct pair_logs *logs,
			      enum pair_manner manner, enum diff_side_index first,
			      struct run_pair *pair, bool *broke_out)
{
	enum diff_side_index second = first == DIFF_BEFORE ? DIFF_AFTER : DIFF_BEFORE;
	double frequency_hz = LEAST_FREQUENCY_HZ +
			      erand48(runner->random) * (MOST_FREQUENCY_HZ - LEAST_FREQUENCY_HZ);
	size_t at_once = manner == ON_ONE_CPU ? DIFF_SIDES : 1;

	runner->frequency_hz = MIN((uint64_t)frequency_hz, max_sample_rate_hz());
	*pair = (struct run_pair){ .shared_cpu = manner == ON_ONE_CPU };
	*broke_out = false;
	for (size_t done = 0; done < DIFF_SIDES && pair->outcome == PAIR_DONE && !*broke_out;
	     done += at_once) {
		SCOPED(run_group) group = { at_once, { done ? second : first, second } };

		TRY(run_at_once(runner, logs, manner, &group, pair, broke_out));
	}
	return NULL;
}

/* A word that is no program may be one of the shell's own, such as `exit`. */
static struct error *find_programs(struct runner *runner)
{
	for (enum diff_side_index side = 0; side < DIFF_SIDES && !runner->uses_shell; side++) {
		struct target_options options = { .command = runner->words[side].we_wordv };
		AUTO(target) *target = NULL;
		AUTO(error) *error = target_create(&options, &target);

		if (error && !target_failure_status(error))
			return TAKE(error);
		runner->uses_shell = error != NULL;
	}
	return NULL;
}

static double ratio_of(uint64_t value, uint64_t base)
{
	return (double)value / (double)MAX(base, 1);
}

static bool only_computed(const struct run_pair *alone)
{
	struct rusage children;

	for (const struct run_result *run = alone->sides; run < alone->sides + DIFF_SIDES; run++)
		if (!run->is_timed || ratio_of(run->clock.cpu_ns, run->clock.time_ns) < 0.8)
			return false;
	return getrusage(RUSAGE_CHILDREN, &children) == 0 && children.ru_maxrss <= MOST_SHARING_KIB;
}

/* No filter sees a fight for the caches, or a program that works until the clock says stop. */
static bool was_disturbed(const struct run_result *alone, const struct run_result *sharing)
{
	double time = ratio_of(sharing->clock.time_ns, alone->clock.time_ns);
	double elapsed = ratio_of(sharing->clock.elapsed_ns, alone->clock.elapsed_ns);

	return time < 1 / 1.5 || time > 1.5 || (time < 0.9 && fabs(elapsed - 1) < 0.05);
}

static struct error *try_sharing(struct runner *runner, const struct pair_logs *logs,
				 struct run_pair *alone, bool *is_warm)
{
	AUTO_FREE struct run_pair *sharing = NULL;
	bool broke_out;

	TRY_ALLOC(sharing = malloc(sizeof(*sharing)));
	for (unsigned trial = 0; trial < SHARING_TRIALS && !runner->shares_cpu; trial++) {
		TRY(run_both(runner, logs, IN_TURN_CONFINED, DIFF_BEFORE, alone, &broke_out));
		*is_warm = !broke_out || alone->outcome != PAIR_DONE;
		if (broke_out || alone->outcome != PAIR_DONE)
			return NULL;
		/* The first run may have waited for its files to be read from the disk. */
		if (!only_computed(alone))
			continue;
		TRY(run_both(runner, logs, ON_ONE_CPU, DIFF_BEFORE, sharing, &broke_out));
		alone->outcome = sharing->outcome;
		if (broke_out || sharing->outcome != PAIR_DONE)
			return NULL;
		runner->shares_cpu =
			!was_disturbed(&alone->sides[DIFF_BEFORE], &sharing->sides[DIFF_BEFORE]) &&
			!was_disturbed(&alone->sides[DIFF_AFTER], &sharing->sides[DIFF_AFTER]);
	}
	return NULL;
}

struct error *runner_warm_up(struct runner *runner, const struct pair_logs *logs,
			     struct run_pair *out)
{
	bool is_warm = false, broke_out;

	TRY(find_programs(runner));
	/* A failure may be the confinement's doing: it grants a setuid program no privilege. */
	if (!runner->options->never_shares_cpu &&
	    !error_absent(try_sharing(runner, logs, out, &is_warm))) {
		is_warm = false;
		if (runner->failed)
			run_destroy(TAKE(runner->failed));
	}
	if (!is_warm)
		TRY(run_both(runner, logs, IN_TURN, DIFF_BEFORE, out, &broke_out));
	if (!out->sides[DIFF_BEFORE].instructions && !out->sides[DIFF_AFTER].instructions)
		event_list_release(&runner->instructions);
	return NULL;
}

struct error *runner_run_pair(struct runner *runner, const struct pair_logs *logs,
			      struct run_pair *out)
{
	enum diff_side_index first = erand48(runner->random) < 0.5 ? DIFF_BEFORE : DIFF_AFTER;
	bool broke_out;

	if (runner->shares_cpu) {
		TRY(run_both(runner, logs, ON_ONE_CPU, first, out, &broke_out));
		if (!broke_out || out->outcome != PAIR_DONE)
			return NULL;
		runner->shares_cpu = false;
	}
	return run_both(runner, logs, IN_TURN, first, out, &broke_out);
}

void runner_show_failure(const struct runner *runner, FILE *stream)
{
	if (runner->failed)
		run_show_output(runner->failed, stream);
}
