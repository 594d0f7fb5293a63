#include "compare/evidence.h"

#include <math.h>
#include <sys/param.h>

/* The t-test's weight in the mean. The bets share the rest equally. */
#define T_TEST_WEIGHT 0.25
/* The t-test expects changes of about ten standard deviations: this is one over that, squared. */
#define T_TEST_PRIOR 0.01
/* Differences beyond this many typical sizes all count alike. */
#define FULL_BET_SIZES 1.25
#define OUTLIER_SIZES 3.0
/* The first ten tests get half of the risk. */
#define FAVOURED_RANKS 10.0

enum {
	SIZE_MEMORY = 20, /* differences */
	MOST_DOUBLINGS = 16,
	BISECTIONS = 12,
};

/* The parts of its wealth that each bet stakes on a positive difference. */
static const double stakes[EVIDENCE_BETS] = { 0.08,  0.16,  0.3,  0.5,	0.7,  0.95,
					      -0.08, -0.16, -0.3, -0.5, -0.7, -0.95 };

/* It depends on no sign, which keeps the bets fair. */
static void update_typical_size(struct evidence *evidence, double size)
{
	if (evidence->nonzero_count++)
		size = fmin(size, OUTLIER_SIZES * evidence->typical_size);
	evidence->typical_size +=
		(size - evidence->typical_size) / (double)MIN(evidence->nonzero_count, SIZE_MEMORY);
}

void evidence_add(struct evidence *evidence, double difference, double resolution)
{
	evidence->count++;
	evidence->sum += difference;
	evidence->squares += difference * difference + resolution * resolution;
	if (difference == 0)
		return;
	update_typical_size(evidence, fabs(difference));

	double outcome = fmax(-1, fmin(1, difference / (FULL_BET_SIZES * evidence->typical_size)));

	for (size_t bet = 0; bet < EVIDENCE_BETS; bet++)
		evidence->log_wealth[bet] += log1p(stakes[bet] * outcome);
}

/* The likelihood ratio, with a normal prior on mean / deviation and a scale-free one on noise. */
static double t_test_value(const struct evidence *evidence)
{
	double count = (double)evidence->count;

	if (evidence->squares == 0)
		return 0;

	double explained =
		evidence->sum * evidence->sum / ((count + T_TEST_PRIOR) * evidence->squares);

	return sqrt(T_TEST_PRIOR / (count + T_TEST_PRIOR)) * pow(1 - explained, -count / 2);
}

bool evidence_proves_change(const struct evidence *evidence, double risk)
{
	double value = T_TEST_WEIGHT * t_test_value(evidence);

	for (size_t bet = 0; bet < EVIDENCE_BETS; bet++)
		value += (1 - T_TEST_WEIGHT) / EVIDENCE_BETS * exp(evidence->log_wealth[bet]);
	return value * risk >= 1;
}

double evidence_risk_share(size_t rank)
{
	double place = (double)rank + FAVOURED_RANKS;

	return FAVOURED_RANKS / (place * (place + 1));
}

static bool rules_out(const double *differences, size_t count, double centre, double risk)
{
	struct evidence evidence = { 0 };

	for (size_t i = 0; i < count; i++)
		evidence_add(&evidence, differences[i] - centre, 0);
	return evidence_proves_change(&evidence, risk);
}

/* The nearest centre that is ruled out, from `estimate` in the direction of `step`. */
static double find_bound(const double *differences, size_t count, double estimate, double step,
			 double risk)
{
	double inside = estimate;

	for (unsigned i = 0; !rules_out(differences, count, inside + step, risk); i++) {
		if (i == MOST_DOUBLINGS)
			return copysign(INFINITY, step);
		inside += step;
		step *= 2;
	}
	for (unsigned i = 0; i < BISECTIONS; i++) {
		step /= 2;
		if (!rules_out(differences, count, inside + step, risk))
			inside += step;
	}
	return inside + step;
}

struct interval evidence_interval(const double *differences, size_t count, double estimate,
				  double risk)
{
	double step = 1e-9;

	for (size_t i = 0; i < count; i++)
		step += fabs(differences[i] - estimate) / (double)count;
	return (struct interval){ find_bound(differences, count, estimate, -step, risk),
				  find_bound(differences, count, estimate, step, risk) };
}
