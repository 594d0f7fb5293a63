/*
 * Moves samples from a source into an accumulator: as they come, or in recorded time. A file is
 * first read to its end, which gives its length and its totals. If it is finished it is then played
 * from the start; if it is still being written it is followed.
 */
#pragma once

#include "profile/live_heap.h"
#include "source/source.h"
#include "tui/accumulator.h"

struct player {
	struct source *source;
	struct catalog *catalog;
	const struct filter *filter;
	struct accumulator *accumulator;

	double speed;		  /* INFINITY: as the samples come */
	uint64_t position_ns;	  /* all up to here has been shown */
	uint64_t length_ns;	  /* as far as it is known */
	struct log_status status; /* at the furthest point that was read */
	bool is_paused;
	bool is_in_first_pass; /* in the first reading of a file */
	bool is_seeking;       /* the accumulator has yet to reach the position */
	bool has_read_all;     /* the source has ended at least once */
	bool has_ended;	       /* all has been shown */

	struct catalog_input input;
	struct live_heap heap;
	size_t shown;		     /* of input.samples */
	uint64_t recording;	     /* of the last block */
	uint64_t recording_start_ns; /* several recordings are played one after the other */
	uint64_t read_until_ns;
	uint64_t blocks_read;
	uint64_t blocks_counted;
	uint64_t clock_ns; /* when the position was last moved on */
};

/* Set the first five members, and leave the rest zero. A speed of 0 suits the source. */
void player_start(struct player *player);
void player_release(struct player *player);

/* What to wait for before the next step. */
enum player_need {
	PLAYER_NEEDS_NOTHING,
	PLAYER_NEEDS_INPUT,
	PLAYER_NEEDS_TIME,
};

/* Takes at most one block, and never waits. */
MUST_CHECK struct error *player_step(struct player *player, enum player_need *need);

/* Gives the accumulator what is live at the position, unless it is frozen. */
MUST_CHECK struct error *player_list_live_heap(struct player *player);

bool player_is_paced(const struct player *player);
bool player_can_seek(const struct player *player);
/* By tenths of the length, back if negative. It stops at either end. */
MUST_CHECK struct error *player_seek(struct player *player, int tenths);
/* Stops the clock of a replay. A live source is still read. */
void player_pause(struct player *player, bool is_paused);
/* Doubles the speed this many times, or halves it. */
void player_change_speed(struct player *player, int doublings);

/* Reads the rest of a source that was asked to stop. */
MUST_CHECK struct error *player_drain(struct player *player);
