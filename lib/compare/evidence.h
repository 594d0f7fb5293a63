/*
 * A test of paired differences that may be looked at after every pair.
 *
 * It keeps an e-value: a number whose chance of ever reaching 1 / risk is at most `risk` while the
 * two sides do not differ (Ville's inequality). So it does not matter when or why the caller stops.
 * The e-value is a weighted mean of two:
 *
 * - Bets on the sign of each difference. They need only that a difference is as likely as its
 *   negative, which a random order within the pair ensures, and an outlier cannot sway them.
 * - A sequential t-test, which assumes normal noise. A bet can at most double its stake, so only
 *   this one can prove a large change in a handful of pairs.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
	EVIDENCE_BETS = 12
};

/* All zeroes is none yet. */
struct evidence {
	size_t count;
	size_t nonzero_count;
	double sum;
	double squares;
	double typical_size; /* of the recent differences */
	double log_wealth[EVIDENCE_BETS];
};

/* `resolution` is the step in which the difference was measured, such as one sample; or 0. */
void evidence_add(struct evidence *evidence, double difference, double resolution);
/* Whether the differences are proved not to centre on zero. */
bool evidence_proves_change(const struct evidence *evidence, double risk);

/*
 * The part of a risk that the test of this rank may take, counting from 0. The parts of any number
 * of tests add up to less than 1, so tests may be added while the others run.
 */
double evidence_risk_share(size_t rank);

struct interval {
	double low; /* -INFINITY and INFINITY while there are too few differences */
	double high;
};

/*
 * The centres that the differences have not ruled out. The chance that it ever leaves out the true
 * one is at most `risk`. It always includes `estimate`, which should lie amid the differences.
 */
struct interval evidence_interval(const double *differences, size_t count, double estimate,
				  double risk);
