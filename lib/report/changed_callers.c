/*
 * A caller scores by how sure its change is and how large for its size, so a new one beats one that
 * was large already. Every function of a chain of calls changes alike, so after each choice the
 * samples that it explains count for less, and another change gets its turn.
 */
#include "report/changed_callers.h"

#include <math.h>

#include "base/text.h"

#define EXPLAINED_FACTOR 0.7
#define NAMELESS_FACTOR 0.3

enum {
	MOST_CANDIDATES = 64 /* a bit for each */
};

struct caller_candidate {
	const struct diff_row *row;
	double score;
};

/* The stacks that have just these candidates on them. */
struct candidate_set {
	uint64_t key;
	double share; /* summed over both sides */
};

struct caller_choice {
	const struct diff *diff;
	ARRAY(struct caller_candidate) candidates;
	TABLE(struct candidate_set) sets;
};

static void caller_choice_release(struct caller_choice *choice)
{
	free(choice->candidates.items);
	TABLE_RELEASE(&choice->sets);
}

static int compare_scores(const void *first, const void *second)
{
	const struct caller_candidate *a = first, *b = second;

	return COMPARE(b->score, a->score) ?: COMPARE(a->row, b->row);
}

static double share_of(const struct diff *diff, size_t side, struct weight weight)
{
	return percent_of(weight.amount, diff->sides[side].flat.whole.amount);
}

static struct error *find_candidates(struct caller_choice *choice)
{
	const struct diff *diff = choice->diff;

	ARRAY_EACH(row, &diff->rows) {
		const struct diff_change *total = &row->total;
		double change = fabs(total->share);

		if (row->is_system || total->deviations <= DIFF_NOISE_DEVIATIONS ||
		    change <= 2 * fabs(row->self.share) || change < diff->options->threshold)
			continue;

		double size = fmax(share_of(diff, DIFF_BEFORE, total->sides[DIFF_BEFORE]),
				   share_of(diff, DIFF_AFTER, total->sides[DIFF_AFTER]));
		double score = total->deviations * change / size *
			       (row->is_unresolved ? NAMELESS_FACTOR : 1);

		TRY(ARRAY_PUSH(&choice->candidates, (struct caller_candidate){ row, score }));
	}
	ARRAY_SORT(&choice->candidates, compare_scores);
	choice->candidates.count = MIN(choice->candidates.count, MOST_CANDIDATES);
	return NULL;
}

static struct error *sum_sets(struct caller_choice *choice, size_t index)
{
	const struct diff_side *side = &choice->diff->sides[index];
	const struct analysis *analysis = side->analysis;
	AUTO_ARRAY ARRAY(uint64_t) by_label = { 0 }, by_node = { 0 };
	struct candidate_set *set;
	struct label_chain chain;

	TRY(ARRAY_RESIZE(&by_label, labels_count(side->labels)));
	TRY(ARRAY_RESIZE(&by_node, analysis->catalog->nodes.count));
	for (size_t bit = 0; bit < choice->candidates.count; bit++) {
		uint32_t label = choice->candidates.items[bit].row->labels[index];

		if (label != LABEL_NONE)
			by_label.items[label] = UINT64_C(1) << bit;
	}
	for (uint32_t id = LOG_FIRST_NODE; id < by_node.count; id++) {
		const struct catalog_node *node = catalog_node(analysis->catalog, id);

		TRY(labels_of_frame(side->labels, node->frame, &chain));
		by_node.items[id] = by_node.items[node->parent];
		for (size_t i = 0; i < chain.count; i++)
			by_node.items[id] |=
				chain.ids[i] < by_label.count ? by_label.items[chain.ids[i]] : 0;
	}
	for (size_t id = 0; id < analysis->profile.entries.count; id++) {
		const struct profile_entry *entry = profile_entry(&analysis->profile, id);

		if (!selection_has(&analysis->selection, entry->event))
			continue;
		TRY(TABLE_INTERN(&choice->sets, by_node.items[entry->stack], &set, NULL));
		set->share += share_of(choice->diff, index,
				       selection_weigh(&analysis->selection, entry->weight));
	}
	return NULL;
}

static size_t best_candidate(const struct caller_choice *choice, uint64_t chosen)
{
	double all[MOST_CANDIDATES] = { 0 }, left[MOST_CANDIDATES] = { 0 }, best_score = -1;
	size_t best = 0;

	ARRAY_EACH(set, &choice->sets) {
		double discount = pow(EXPLAINED_FACTOR, __builtin_popcountll(set->key & chosen));

		for (uint64_t bits = set->key; bits; bits &= bits - 1) {
			all[__builtin_ctzll(bits)] += set->share;
			left[__builtin_ctzll(bits)] += set->share * discount;
		}
	}
	for (size_t bit = 0; bit < choice->candidates.count; bit++) {
		double score = all[bit] > 0
				       ? choice->candidates.items[bit].score * left[bit] / all[bit]
				       : 0;

		if (!(chosen >> bit & 1) && score > best_score) {
			best = bit;
			best_score = score;
		}
	}
	return best;
}

struct error *changed_callers_choose(const struct diff *diff, size_t most, struct diff_rows *out)
{
	SCOPED(caller_choice) choice = { diff };
	uint64_t chosen = 0;

	out->count = 0;
	TRY(find_candidates(&choice));
	for (size_t side = 0; choice.candidates.count && side < DIFF_SIDES; side++)
		TRY(sum_sets(&choice, side));
	while (out->count < MIN(most, choice.candidates.count)) {
		size_t best = best_candidate(&choice, chosen);

		chosen |= UINT64_C(1) << best;
		TRY(ARRAY_PUSH(out, *choice.candidates.items[best].row));
	}
	return NULL;
}
