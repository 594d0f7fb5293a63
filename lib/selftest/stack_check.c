#include "selftest/stack_check.h"

#include "base/array.h"
#include "base/text.h"
#include "selftest/workloads.h"

#define PREFIX "workload_"

enum {
	MOST_FRAMES = 256,
	MOST_SHOWN = 5,
};

enum stack_verdict {
	STACK_RIGHT,
	STACK_INCOMPLETE,
	STACK_WRONG,
};

/* Each function, without the prefix, and the only one that calls it. */
static const char *const callers[][2] = {
	{ "heavy_leaf", "heavy_inner" }, { "heavy_inner", "heavy" }, { "heavy", "choose" },
	{ "light_leaf", "light_inner" }, { "light_inner", "light" }, { "light", "choose" },
	{ "choose", "recurse" },
};

static bool is_function(const char *frame, const char *name)
{
	return text_starts_with(frame, PREFIX) && strcmp(frame + strlen(PREFIX), name) == 0;
}

static const char *caller_of(const char *frame)
{
	for (size_t i = 0; i < COUNT_OF(callers); i++)
		if (is_function(frame, callers[i][0]))
			return callers[i][1];
	return NULL;
}

/* frames[0] is the thread, and frames[leaf] the innermost of the workload's functions. */
static enum stack_verdict judge(char *const *frames, size_t leaf)
{
	size_t at = leaf, depth = 0;

	while (at > 1 && caller_of(frames[at]) &&
	       is_function(frames[at - 1], caller_of(frames[at])))
		at--;
	for (; at > 1 && is_function(frames[at], "recurse"); at--)
		depth++;
	/* Only on the way down or up is the recursion less deep. */
	if (is_function(frames[at], "stacks") &&
	    (depth == WORKLOAD_DEPTH || (depth < WORKLOAD_DEPTH && !caller_of(frames[leaf]))))
		return STACK_RIGHT;
	/* A guessed caller is "NAME [guessed]". */
	for (size_t i = 1; i <= at; i++)
		if (strchr(frames[i], '['))
			return STACK_INCOMPLETE;
	return at == 1 && (!depth || is_function(frames[at], "recurse")) ? STACK_INCOMPLETE
									 : STACK_WRONG;
}

static void show(char *const *frames, size_t count, uint64_t samples, FILE *faults)
{
	fprintf(faults, "    %s samples: ", text_count(samples).text);
	for (size_t i = 1, end; i < count; i = end) {
		for (end = i; end < count && strcmp(frames[end], frames[i]) == 0;)
			end++;
		fprintf(faults, i > 1 ? ";%s" : "%s", frames[i]);
		if (end - i > 1)
			fprintf(faults, " (%zu times)", end - i);
	}
	fputc('\n', faults);
}

struct stack_scores stacks_check(char *folded, FILE *faults)
{
	struct stack_scores verdicts = { 0 };
	unsigned shown[STACK_WRONG + 1] = { 0 };

	for (char *line; (line = strsep(&folded, "\n"));) {
		char *weight = strrchr(line, ' '), *frames[MOST_FRAMES];
		size_t count = 0, leaf = 0;

		if (!weight)
			continue;
		*weight++ = 0;
		for (; line && count < MOST_FRAMES; count++) {
			frames[count] = strsep(&line, ";");
			leaf = text_starts_with(frames[count], PREFIX) ? count : leaf;
		}

		uint64_t samples = strtoull(weight, NULL, 10);

		if (!leaf) {
			verdicts.outside += samples;
			continue;
		}

		enum stack_verdict verdict = judge(frames, leaf);

		verdicts.right += verdict == STACK_RIGHT ? samples : 0;
		verdicts.incomplete += verdict == STACK_INCOMPLETE ? samples : 0;
		verdicts.wrong += verdict == STACK_WRONG ? samples : 0;
		verdicts.heavy += text_starts_with(frames[leaf], PREFIX "heavy") ? samples : 0;
		verdicts.light += text_starts_with(frames[leaf], PREFIX "light") ? samples : 0;
		if (verdict != STACK_RIGHT && shown[verdict]++ < MOST_SHOWN)
			show(frames, count, samples, faults);
	}
	return verdicts;
}
