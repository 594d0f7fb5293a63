#include "tui/player.h"

#include <math.h>
#include <poll.h>

#include "base/clock.h"

#define SLOWEST (1.0 / 64)
#define FASTEST 1024.0

void player_start(struct player *player)
{
	bool is_file = source_kind(player->source) == SOURCE_FILE;

	if (player->speed == 0)
		player->speed = is_file ? 1 : INFINITY;
	player->is_in_first_pass = is_file;
	player->clock_ns = clock_now_ns();
}

void player_release(struct player *player)
{
	catalog_input_release(&player->input);
	live_heap_release(&player->heap);
}

struct error *player_list_live_heap(struct player *player)
{
	struct sample_list *live = &player->accumulator->live_heap;
	bool is_at_end =
		source_has_ended(player->source) && player->position_ns == player->length_ns;
	uint64_t start_ns = MIN(player->recording_start_ns, player->position_ns);

	if (player->accumulator->is_frozen)
		return NULL;
	live->count = 0;
	TRY(live_heap_list(&player->heap, player->catalog, player->input.recording,
			   is_at_end ? LIVE_HEAP_AT_END : player->position_ns - start_ns + 1,
			   live));
	ARRAY_EACH(sample, live)
		sample->time_ns += start_ns;
	return NULL;
}

bool player_is_paced(const struct player *player)
{
	return !player->is_in_first_pass && isfinite(player->speed);
}

bool player_can_seek(const struct player *player)
{
	return !player->is_in_first_pass && source_kind(player->source) == SOURCE_FILE;
}

/* Each recording counts from 0, so its samples are moved to the end of the one before. */
static void place_in_time(struct player *player, const struct log_block *block)
{
	if (block->recording != player->recording)
		player->recording_start_ns = player->read_until_ns;
	player->recording = block->recording;
	player->read_until_ns =
		MAX(player->read_until_ns, player->recording_start_ns + block->totals.time_ns);
	ARRAY_EACH(sample, &player->input.samples) {
		sample->time_ns += player->recording_start_ns;
		player->read_until_ns = MAX(player->read_until_ns, sample->time_ns);
	}
}

static struct error *read_block(struct player *player, int timeout_ms, bool *has_read)
{
	const struct log_block *block;

	TRY(source_next(player->source, timeout_ms, &block));
	*has_read = block != NULL;
	player->blocks_read += *has_read;
	player->has_read_all |= source_has_ended(player->source);
	if (player->blocks_read > player->blocks_counted ||
	    (!block && player->blocks_read == player->blocks_counted))
		player->status = source_status(player->source);
	if (source_has_ended(player->source) && player->shown == player->input.samples.count) {
		uint32_t recording = player->input.recording;

		catalog_input_release(&player->input);
		player->input.recording = recording;
		player->shown = 0;
	}
	if (!block)
		return NULL;

	/* The catalog sums counts, so a block that is played again must not bring them twice. */
	struct log_block once = *block;

	if (player->blocks_read <= player->blocks_counted)
		once.event_counts.count = 0;
	TRY(catalog_add_block(player->catalog, &player->input, &once));
	TRY(live_heap_add_block(&player->heap, player->catalog, player->filter, &player->input,
				block));
	filter_apply(player->filter, player->catalog, &player->input);
	place_in_time(player, block);
	player->shown = 0;
	if (player->blocks_read <= player->blocks_counted)
		return NULL;
	player->blocks_counted++;
	player->length_ns = MAX(player->length_ns, player->read_until_ns);
	return accumulator_count(player->accumulator, player->input.samples.items,
				 player->input.samples.count);
}

static struct error *start_again(struct player *player)
{
	TRY(source_rewind(player->source));
	accumulator_reset(player->accumulator, 0);
	live_heap_release(&player->heap);
	player->input.samples.count = player->input.heap_ends.count = player->shown = 0;
	player->blocks_read = player->recording_start_ns = player->read_until_ns = 0;
	player->has_ended = false;
	return NULL;
}

static void move_clock(struct player *player)
{
	uint64_t now_ns = clock_now_ns();
	double passed_ns = (double)(now_ns - player->clock_ns) * player->speed;
	uint64_t left_ns = player->length_ns - player->position_ns;

	player->clock_ns = now_ns;
	if (!player_is_paced(player))
		player->position_ns = player->length_ns;
	else if (!player->is_paused && !player->is_seeking)
		player->position_ns += passed_ns < (double)left_ns ? (uint64_t)passed_ns : left_ns;
}

static struct error *show_due_samples(struct player *player)
{
	const struct log_sample *samples = player->input.samples.items;
	size_t first = player->shown;

	/* In the first pass, a file that will be replayed adds only to the totals. */
	if (player->is_in_first_pass && isfinite(player->speed) &&
	    !source_is_arriving(player->source))
		first = player->shown = player->input.samples.count;
	while (player->shown < player->input.samples.count &&
	       samples[player->shown].time_ns <= player->position_ns)
		player->shown++;
	return player->shown > first ? accumulator_show(player->accumulator, samples + first,
							player->shown - first)
				     : NULL;
}

static struct error *end_first_pass(struct player *player)
{
	player->is_in_first_pass = false;
	player->is_seeking = true;
	if (source_is_arriving(player->source) && !source_has_ended(player->source))
		player->speed = INFINITY;
	if (!player_is_paced(player))
		return NULL;
	player->position_ns = 0;
	return start_again(player);
}

static bool has_input(const struct source *source)
{
	return poll(&(struct pollfd){ source_fd(source), POLLIN }, 1, 0) > 0;
}

struct error *player_step(struct player *player, enum player_need *need)
{
	move_clock(player);
	TRY(show_due_samples(player));

	/* The next block would take away what this one frees, which is live until then. */
	bool needs_block = player->shown == player->input.samples.count &&
			   (!player->input.heap_ends.count || !player_is_paced(player) ||
			    player->position_ns >= player->read_until_ns);
	bool has_read = false;

	*need = PLAYER_NEEDS_NOTHING;
	if (needs_block && !source_has_ended(player->source)) {
		TRY(read_block(player, 0, &has_read));
		if (has_read || source_has_ended(player->source) || has_input(player->source))
			return NULL;
	}
	if (player->is_in_first_pass)
		return end_first_pass(player);
	*need = needs_block && !source_has_ended(player->source) ? PLAYER_NEEDS_INPUT
								 : PLAYER_NEEDS_TIME;
	player->is_seeking = false;
	player->has_ended = needs_block && source_has_ended(player->source) &&
			    player->position_ns == player->length_ns;
	return NULL;
}

struct error *player_seek(struct player *player, int tenths)
{
	double target_ns = (double)player->position_ns + (double)player->length_ns / 10 * tenths;

	if (!player_can_seek(player))
		return NULL;
	if (tenths < 0) {
		TRY(start_again(player));
		if (!player_is_paced(player))
			player->speed = 1;
	}
	player->position_ns = target_ns < (double)player->length_ns ? (uint64_t)fmax(target_ns, 0)
								    : player->length_ns;
	player->is_seeking = true;
	return NULL;
}

void player_pause(struct player *player, bool is_paused)
{
	move_clock(player);
	player->is_paused = is_paused;
}

void player_change_speed(struct player *player, int doublings)
{
	if (player_is_paced(player))
		player->speed = fmin(fmax(ldexp(player->speed, doublings), SLOWEST), FASTEST);
}

struct error *player_drain(struct player *player)
{
	bool has_read;

	for (;;) {
		move_clock(player);
		TRY(show_due_samples(player));
		if (source_has_ended(player->source))
			return NULL;
		TRY(read_block(player, SOURCE_NO_TIMEOUT, &has_read));
	}
}
