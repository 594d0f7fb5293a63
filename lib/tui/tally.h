/* The sums behind top's views. They are kept apart so that no key can disturb the totals. */
#pragma once

#include "profile/selection.h"
#include "tui/chart.h"
#include "tui/sums.h"

enum {
	TALLY_RECENT_SECONDS = 5,
	TALLY_SLICES =
		TALLY_RECENT_SECONDS + 1 /* one for each second, and the one that has begun */
};

struct tally {
	struct profile whole; /* every sample once, by stack alone */
	struct chart chart;   /* of the same */

	struct sums accumulated; /* since the start or the last reset */
	struct sums held;	 /* what came while it was frozen */
	struct sums recent;	 /* the slices, as of the last tally_refresh */
	struct sums slices[TALLY_SLICES];
	uint64_t second;   /* of the newest slice */
	uint64_t reset_ns; /* when the views were last emptied */
	bool is_frozen;
	bool shows_deltas; /* recent means since the last refresh */
};

void tally_init(struct tally *tally, struct catalog *catalog, bool shows_deltas);
void tally_release(struct tally *tally);

/* Each sample is counted once, and is shown as often as it is played. */
MUST_CHECK struct error *tally_count(struct tally *tally, const struct log_sample *samples,
				     size_t count);
MUST_CHECK struct error *tally_show(struct tally *tally, const struct log_sample *samples,
				    size_t count);

/* Empties the views. */
void tally_reset(struct tally *tally, uint64_t now_ns);
/* While it is frozen, `accumulated` and `recent` stand still. They catch up afterwards. */
MUST_CHECK struct error *tally_freeze(struct tally *tally, bool is_frozen);
/* Lets the slices that are too old at this time go. */
void tally_age(struct tally *tally, uint64_t now_ns);
/* Makes `recent` of the slices. */
MUST_CHECK struct error *tally_refresh(struct tally *tally);

/* Samples a second, of late. */
double tally_rate(const struct tally *tally, const struct selection *selection, uint64_t now_ns);
