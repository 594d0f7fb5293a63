/*
 * The thread that reads the source, sums samples and makes snapshots. It may be busy for long, as
 * with a large debug file, so none of the calls here waits for it, except model_finish.
 */
#pragma once

#include "tui/accumulator.h"
#include "tui/snapshot.h"

enum top_phase {
	PHASE_WAITING, /* for the first block */
	PHASE_READING, /* a file, for the first time, or to carry out a seek */
	PHASE_LIVE,
	PHASE_LOST, /* it was live, but nothing comes from the recorder */
	PHASE_REPLAY,
	PHASE_ENDED,
};

/* The state of the whole run. Its strings are untrusted, and last as long as the model. */
struct top_progress {
	enum top_phase phase;
	bool can_seek;
	double speed;
	uint64_t position_ns;
	uint64_t length_ns;
	const char *source;
	const char *command; /* these two are NULL until a block has come */
	const char *event;
	int exit_status;
	double rate;
	uint64_t samples; /* of the event */
	uint64_t lost;
	uint64_t unresolved;
	bool has_coverage;
	double coverage; /* percent */
	struct stack_ends stack_ends;
	struct time_histogram histogram;
};

/* Commands add up until the model's thread takes them. */
struct player_commands {
	bool resets;
	int seeks_tenths;
	int speed_doublings;
};

/* What has happened since the last call of model_take. */
struct model_update {
	struct top_progress progress;
	struct top_snapshot *snapshot; /* the caller's to destroy; or NULL */
	bool is_final;		       /* the source has ended, and no later snapshot is due */
	bool has_failed;	       /* model_finish says why */
	uint64_t busy_ns;	       /* how long the model has been making a snapshot */
};

struct model;

/* options, source and catalog must outlive the model. Only its thread uses the last two. */
MUST_CHECK struct error *model_create(const struct top_options *options, struct source *source,
				      struct catalog *catalog, const struct view_state *state,
				      struct model **out);
void model_destroy(struct model *model);
DEFINE_AUTO(model)

/* Readable when there is an update. */
int model_fd(const struct model *model);
struct model_update model_take(struct model *model);
void model_request(struct model *model, const struct view_state *state, bool is_paused,
		   struct player_commands commands);

/* Stops the source and reads what it still has. totals last as long as the model. */
MUST_CHECK struct error *model_finish(struct model *model, struct top_totals *totals);
