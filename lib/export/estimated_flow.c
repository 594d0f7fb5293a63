#include "export/estimated_flow.h"

#include <math.h>

/*
 * The constants were chosen by comparing the estimates for an interpreter with its exact counts.
 * A block's neighbours weigh as much as this many instructions of its own.
 */
#define NEIGHBOUR_INSTRUCTIONS 60.0
/* Code without samples may still run on other input, so each instruction gets this part of one. */
#define PRIOR_SAMPLES 0.01
/* Until the samples say otherwise, the compiler was right to lay a branch out as not taken. */
#define PRIOR_TAKEN 0.3
/* The count of a block with one sample for each instruction. The formats hold whole numbers. */
#define COUNT_SCALE 1000.0

#define OUTSIDE UINT32_MAX

enum {
	BALANCING_PASSES = 100
};

enum flow_way_kind {
	WAY_IN,	  /* by a call or an indirect jump */
	WAY_NEXT, /* to the block that follows */
	WAY_JUMP, /* to the last instruction's target, or out of the function */
	WAY_KINDS,
};

struct flow_way {
	double count;		    /* 0 if there is no such way */
	uint32_t to;		    /* a block, or OUTSIDE */
	struct flow_way *next_into; /* the same block */
};

struct flow_block {
	uint64_t start; /* offsets in the object */
	uint64_t last;
	double instructions;
	double samples;
	double count;
	struct flow_way ways[WAY_KINDS];
	struct flow_way *first_into;
};

struct flow_insn {
	struct optimised_insn code;
	bool is_target;
	uint32_t block; /* OUTSIDE for padding that never runs */
};

struct flow_graph {
	struct optimised_object *object;
	const struct optimised_function *function;
	ARRAY(struct flow_insn) insns;
	ARRAY(struct flow_block) blocks;
};

static void flow_graph_release(struct flow_graph *graph)
{
	free(graph->insns.items);
	free(graph->blocks.items);
}

static struct error *decode_function(struct flow_graph *graph)
{
	AUTO_ARRAY struct optimised_insns insns = { 0 };

	TRY(optimised_function_decode(graph->object, graph->function, &insns));
	ARRAY_EACH(insn, &insns)
		TRY(ARRAY_PUSH(&graph->insns, (struct flow_insn){ *insn }));
	return NULL;
}

/* NULL unless it is a direct jump or branch within the function. */
static struct flow_insn *target_of(const struct flow_graph *graph, const struct flow_insn *insn)
{
	if (insn->code.flow != INSN_BRANCH && insn->code.flow != INSN_JUMP)
		return NULL;

	size_t count = array_count_up_to(graph->insns.items, graph->insns.count, sizeof(*insn),
					 insn->code.target);

	return count && graph->insns.items[count - 1].code.offset == insn->code.target
		       ? &graph->insns.items[count - 1]
		       : NULL;
}

static struct error *find_blocks(struct flow_graph *graph)
{
	const struct flow_insn *before = NULL; /* if it can lead here */

	ARRAY_EACH(insn, &graph->insns) {
		struct flow_insn *target = target_of(graph, insn);

		if (target)
			target->is_target = true;
	}
	ARRAY_EACH(insn, &graph->insns) {
		const struct code_hit *hit = TABLE_FIND(&graph->object->hits, insn->code.offset);

		insn->block = OUTSIDE;
		if (insn->code.is_padding && !before && !insn->is_target && graph->blocks.count)
			continue;
		if (!before || before->code.flow == INSN_BRANCH || insn->is_target)
			TRY(ARRAY_PUSH(&graph->blocks, (struct flow_block){ insn->code.offset }));
		insn->block = graph->blocks.count - 1;

		struct flow_block *block = &graph->blocks.items[insn->block];

		block->last = insn->code.offset;
		block->instructions++;
		block->samples += PRIOR_SAMPLES + (hit ? (double)hit->samples : 0);
		before = insn->code.goes_on ? insn : NULL;
	}
	return NULL;
}

static void add_way(struct flow_graph *graph, struct flow_way *way, uint32_t to, double count)
{
	*way = (struct flow_way){ count, to };
	if (to == OUTSIDE)
		return;
	way->next_into = graph->blocks.items[to].first_into;
	graph->blocks.items[to].first_into = way;
}

static void link_blocks(struct flow_graph *graph)
{
	ARRAY_EACH(insn, &graph->insns) {
		if (insn->block == OUTSIDE ||
		    graph->blocks.items[insn->block].last != insn->code.offset)
			continue;

		struct flow_way *ways = graph->blocks.items[insn->block].ways;
		const struct flow_insn *target = target_of(graph, insn);
		uint32_t next = insn->block + 1 < graph->blocks.count ? insn->block + 1 : OUTSIDE;

		if (insn->code.goes_on)
			add_way(graph, &ways[WAY_NEXT], next, 1);
		if (insn->code.flow == INSN_BRANCH || !insn->code.goes_on)
			add_way(graph, &ways[WAY_JUMP], target ? target->block : OUTSIDE,
				insn->code.goes_on ? PRIOR_TAKEN : 1);
	}
	ARRAY_EACH(block, &graph->blocks)
		if (!block->first_into || block == graph->blocks.items)
			add_way(graph, &block->ways[WAY_IN], block - graph->blocks.items, 1);
}

static double sum_of_ways_out(const struct flow_block *block)
{
	return block->ways[WAY_NEXT].count + block->ways[WAY_JUMP].count;
}

/* Takes a count between the block's samples and its ways, and scales the ways to add up to it. */
static void balance(struct flow_block *block)
{
	double in = 0;

	for (const struct flow_way *way = block->first_into; way; way = way->next_into)
		in += way->count;
	block->count =
		(NEIGHBOUR_INSTRUCTIONS * sqrt(in * sum_of_ways_out(block)) + block->samples) /
		(NEIGHBOUR_INSTRUCTIONS + block->instructions);
	for (struct flow_way *way = block->first_into; way; way = way->next_into)
		way->count *= block->count / in;

	double out = sum_of_ways_out(block);

	block->ways[WAY_NEXT].count *= block->count / out;
	block->ways[WAY_JUMP].count *= block->count / out;
}

static uint64_t whole_count(double count)
{
	return (uint64_t)fmin(fmax(count, 0) * COUNT_SCALE + 0.5, 0x1p48);
}

static struct error *add_edge(struct optimised_object *object, struct log_frame from, uint64_t to,
			      double count)
{
	struct branch_edge *edge;

	if (!whole_count(count))
		return NULL;
	TRY(TABLE_INTERN(&object->edges, ((struct branch_edge_key){ from, { to, object->id } }),
			 &edge, NULL));
	edge->taken += whole_count(count);
	return NULL;
}

static struct error *add_results(const struct flow_graph *graph)
{
	struct optimised_object *object = graph->object;

	ARRAY_EACH(block, &graph->blocks) {
		TRY(branch_runs_add(&object->runs,
				    (struct branch_run){ block->start, block->last,
							 whole_count(block->count) }));
		for (const struct flow_way *way = &block->ways[WAY_NEXT];
		     way <= &block->ways[WAY_JUMP]; way++)
			if (way->to != OUTSIDE)
				TRY(add_edge(object, (struct log_frame){ block->last, object->id },
					     graph->blocks.items[way->to].start, way->count));
	}
	ARRAY_EACH(insn, &graph->insns) {
		struct optimised_function *callee =
			TABLE_FIND(&object->functions, insn->code.target);

		if (!insn->code.target || !callee || target_of(graph, insn))
			continue;

		const struct flow_block *block = &graph->blocks.items[insn->block];
		double calls =
			insn->code.flow == INSN_CALL ? block->count : block->ways[WAY_JUMP].count;

		callee->unplaced_calls -= calls;
		TRY(add_edge(object, (struct log_frame){ insn->code.offset, object->id },
			     callee->key, calls));
	}
	return NULL;
}

static struct error *add_function(struct optimised_object *object,
				  struct optimised_function *function)
{
	SCOPED(flow_graph) graph = { object, function };

	TRY(decode_function(&graph));
	TRY(find_blocks(&graph));
	link_blocks(&graph);
	for (unsigned pass = 0; pass < BALANCING_PASSES; pass++)
		for (size_t i = 0; i < graph.blocks.count; i++)
			balance(&graph.blocks.items[pass % 2 ? i : graph.blocks.count - 1 - i]);
	if (graph.blocks.count)
		function->unplaced_calls += graph.blocks.items->ways[WAY_IN].count;
	return add_results(&graph);
}

struct error *estimated_flow_add(struct optimised_object *object)
{
	ARRAY_EACH(function, &object->functions)
		TRY(add_function(object, function));
	ARRAY_EACH(function, &object->functions)
		TRY(add_edge(object, (struct log_frame){ .object = ESTIMATED_NO_OBJECT },
			     function->key, function->unplaced_calls));
	return branch_runs_finish(&object->runs);
}
