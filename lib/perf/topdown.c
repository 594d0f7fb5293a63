#include "perf/topdown.h"

#include <math.h>

#define BY_FUNCTION "pmcprof record --topdown"

enum {
	SMALL_LOSS_PERCENT = 15,
};

const struct topdown_node_words topdown_nodes[TOPDOWN_TERMS] = {
	[TOPDOWN_RETIRING] = { "retiring", "Retiring", "RETIRING",
			       "little is lost to stalls, so only less work will make it faster",
			       "pmcprof record" },
	[TOPDOWN_LIGHT] = { "light_operations", "Light operations", NULL,
			    "little is lost to stalls, so only less work will make it faster",
			    "pmcprof record" },
	[TOPDOWN_HEAVY] = { "heavy_operations", "Heavy operations", NULL,
			    "its instructions take many operations each, or run from microcode",
			    "pmcprof record" },
	[TOPDOWN_BAD_SPECULATION] = { "bad_speculation", "Bad speculation", "BAD-SPEC",
				      "work is thrown away, as after a mispredicted branch",
				      "pmcprof record -e branch-misses" },
	[TOPDOWN_MISPREDICTS] = { "branch_mispredicts", "Branch mispredicts", NULL,
				  "work is thrown away after mispredicted branches",
				  "pmcprof record -e branch-misses" },
	[TOPDOWN_CLEARS] = { "machine_clears", "Machine clears", NULL,
			     "the pipeline restarts, as when threads write the same memory",
			     BY_FUNCTION },
	[TOPDOWN_FRONTEND] = { "frontend_bound", "Front end", "FRONTEND",
			       "the core waits for instructions to be fetched and decoded",
			       BY_FUNCTION },
	[TOPDOWN_FETCH_LATENCY] = { "fetch_latency", "Fetch latency", NULL,
				    "the core waits for code that is not in its caches or TLB",
				    BY_FUNCTION },
	[TOPDOWN_FETCH_BANDWIDTH] = { "fetch_bandwidth", "Fetch bandwidth", NULL,
				      "instructions are decoded more slowly than they could run",
				      BY_FUNCTION },
	[TOPDOWN_BACKEND] = { "backend_bound", "Back end", "BACKEND",
			      "the core waits for memory, or for earlier results", BY_FUNCTION },
	[TOPDOWN_MEMORY] = { "memory_bound", "Memory", NULL,
			     "the core waits for data from caches and memory",
			     "pmcprof record -e cache-misses" },
	[TOPDOWN_RESOURCES] = { "resource_bound", "Resources", NULL,
				"the core's queues are full, most often while it waits for memory",
				BY_FUNCTION },
	[TOPDOWN_CORE] = { "core_bound", "Core", NULL,
			   "the core waits for earlier results or for busy units, as in division",
			   BY_FUNCTION },
	[TOPDOWN_SMT] = { "smt_contention", "Other thread", "SMT",
			  "the core's other hardware thread takes the slots", "pmcprof record -a" },
	[TOPDOWN_PORTS] = { "port_stalls" },
	[TOPDOWN_CORE_SHARE] = { "core_share" },
};

static bool is_word(const char *word, const char *text, size_t length)
{
	return word && strncmp(word, text, length) == 0 && !word[length];
}

size_t topdown_find_event(const struct topdown_model *model, const char *name, size_t length)
{
	size_t event = 0;

	while (event < TOPDOWN_MOST_EVENTS && !is_word(model->events[event].name, name, length))
		event++;
	return event;
}

struct topdown_counts topdown_counts_none(void)
{
	struct topdown_counts counts = { .coverage = 100 };

	for (size_t i = 0; i < TOPDOWN_MOST_EVENTS; i++)
		counts.values[i] = NAN;
	return counts;
}

struct formula_state {
	const struct topdown_model *model;
	const struct topdown_counts *counts;
	const char *at;
	double values[TOPDOWN_TERMS];
	double coverages[TOPDOWN_TERMS];
	double coverage; /* of what the current formula has used */
};

static double value_of_name(struct formula_state *state, const char *name, size_t length)
{
	size_t event = topdown_find_event(state->model, name, length);

	if (event < TOPDOWN_MOST_EVENTS) {
		state->coverage = MIN(state->coverage, state->counts->coverage);
		return state->counts->values[event];
	}
	for (size_t term = 0; term < TOPDOWN_TERMS; term++)
		if (is_word(topdown_nodes[term].key, name, length)) {
			state->coverage = MIN(state->coverage, state->coverages[term]);
			return state->values[term];
		}
	return is_word("width", name, length) ? state->model->width : (double)NAN;
}

static bool take_sign(struct formula_state *state, char sign)
{
	state->at += strspn(state->at, " ");
	if (*state->at != sign)
		return false;
	state->at++;
	return true;
}

static double read_sum(struct formula_state *state);

static double read_factor(struct formula_state *state)
{
	if (take_sign(state, '(')) {
		double value = read_sum(state);

		return take_sign(state, ')') ? value : NAN;
	}

	const char *word = state->at;
	size_t length = strcspn(word, " +-*/()");

	state->at += length;
	return *word >= '0' && *word <= '9' ? (double)strtoul(word, NULL, 10)
					    : value_of_name(state, word, length);
}

static double read_product(struct formula_state *state)
{
	for (double value = read_factor(state);;) {
		if (take_sign(state, '*')) {
			value *= read_factor(state);
		} else if (take_sign(state, '/')) {
			double divisor = read_factor(state);

			value = divisor ? value / divisor : NAN;
		} else {
			return value;
		}
	}
}

static double read_sum(struct formula_state *state)
{
	for (double value = read_product(state);;) {
		if (take_sign(state, '+'))
			value += read_product(state);
		else if (take_sign(state, '-'))
			value -= read_product(state);
		else
			return value;
	}
}

static bool find_term(struct formula_state *state, size_t term, const struct topdown_counts *groups,
		      size_t group_count)
{
	for (size_t group = 0; group < group_count; group++) {
		state->counts = &groups[group];
		state->at = state->model->formulas[term];
		state->coverage = 100;

		double value = read_sum(state);

		if (!isnan(value)) {
			state->values[term] = MAX(value, 0);
			state->coverages[term] = state->coverage;
			return true;
		}
	}
	return false;
}

bool topdown_evaluate(const struct topdown_model *model, const struct topdown_counts *groups,
		      size_t group_count, struct topdown_shares *out)
{
	struct formula_state state = { model };
	bool is_known = false;

	for (size_t term = 0; term < TOPDOWN_TERMS; term++)
		state.values[term] = NAN;
	for (bool has_gained = true; has_gained;) {
		has_gained = false;
		for (size_t term = 0; term < TOPDOWN_TERMS; term++)
			if (model->formulas[term] && isnan(state.values[term]))
				has_gained |= find_term(&state, term, groups, group_count);
	}
	for (size_t node = 0; node < TOPDOWN_NODES; node++) {
		/*
		 * Code that runs retires. If none did, a hypervisor has made the events read as 0.
		 */
		out->percent[node] = state.values[TOPDOWN_RETIRING] == 0 ? NAN
				     : state.values[node] > 1		 ? 100
									 : 100 * state.values[node];
		out->coverage[node] = state.coverages[node];
		is_known |= !isnan(out->percent[node]);
	}
	return is_known;
}

enum topdown_node topdown_bottleneck(const struct topdown_shares *shares)
{
	enum topdown_node worst = TOPDOWN_RETIRING;
	double most = SMALL_LOSS_PERCENT;

	for (size_t node = TOPDOWN_BAD_SPECULATION; node < TOPDOWN_NODES; node++)
		if (topdown_is_first_level(node) && shares->percent[node] >= most) {
			most = shares->percent[node];
			worst = node;
		}
	for (size_t part = worst + 1; part < TOPDOWN_NODES && !topdown_is_first_level(part); part++)
		if (shares->percent[part] > shares->percent[worst] / 2)
			return part;
	return worst;
}
