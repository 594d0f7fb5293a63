#include "tui/model.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "log/coverage.h"
#include "profile/load.h"
#include "profile/warnings.h"
#include "tui/event_choices.h"
#include "tui/player.h"
#include "tui/snapshot_builder.h"

#define PROGRESS_NS (200 * NS_PER_MS)

enum {
	/* A snapshot that takes long is made less often: at most a 20th of the time goes to it. */
	IDLE_TO_WORK_RATIO = 20,
	SILENCE_POLL_MS = 1000,
	REPLAY_STEP_MS = 25,
};

/* All that the two threads share. The lock is held only to copy. */
struct model_mailbox {
	pthread_mutex_t lock;
	struct view_state state;
	struct player_commands commands;
	bool is_paused;
	bool has_request;
	bool must_quit;
	struct model_update update;
	uint64_t busy_since_ns;
};

struct model {
	const struct top_options *options;
	struct model_mailbox mailbox;
	int request_fd;
	int update_fd;
	pthread_t thread;
	bool is_running;

	/* The rest belongs to the thread while it runs. */
	struct error *error;
	struct accumulator accumulator;
	struct player player;
	struct snapshot_builder builder;
	struct view_state state;
	struct top_progress progress;
	uint64_t snapshots;
	uint64_t refresh_due_ns;
	uint64_t progress_due_ns;
	uint64_t last_work_ns;
	uint64_t refreshed_position_ns; /* the position at the last refresh */
	bool is_snapshot_requested;	/* a key waits for a snapshot */
	bool was_moved;			/* by a seek or a reset, since the last refresh */
	bool has_final_snapshot;
	bool was_left_early;
};

static enum top_phase phase_of(const struct player *player)
{
	if (player->is_in_first_pass || player->is_seeking)
		return PHASE_READING;
	if (player->has_ended)
		return PHASE_ENDED;
	if (!player->blocks_counted)
		return PHASE_WAITING;
	if (source_has_lost_recorder(player->source))
		return PHASE_LOST;
	return player_is_paced(player) ? PHASE_REPLAY : PHASE_LIVE;
}

/* For the figures of the whole run, which heap-live shares with heap-allocated. */
static struct selection selected_event(const struct model *model)
{
	const struct catalog *catalog = model->player.catalog;
	uint32_t index = model->state.event;
	struct selection chosen =
		event_choices_get(&model->accumulator.totals, model->options->event, &index);
	uint32_t event = catalog_logged_event(catalog, chosen.event);
	struct selection logged =
		event == chosen.event ? chosen : selection_of(catalog, event, WEIGH_EVENTS);

	logged.name = chosen.name;
	return logged;
}

static void update_progress(struct model *model)
{
	const struct player *player = &model->player;
	const struct catalog *catalog = player->catalog;
	struct top_progress *progress = &model->progress;

	progress->phase = phase_of(player);
	progress->can_seek = player_can_seek(player);
	progress->speed = player->speed;
	progress->position_ns = player->position_ns;
	progress->length_ns = player->length_ns;
	progress->source = source_name(player->source);
	progress->exit_status = source_exit_status(player->source);
	progress->lost = load_lost_samples(&player->status);
	progress->histogram = model->accumulator.histogram;
	if (!catalog->events.count)
		return;

	struct selection selection = selected_event(model);
	const struct log_event_count *counts = &catalog->event_counts[selection.event];

	progress->command = catalog_recording(catalog, player->input.recording)->header.command;
	progress->event = selection.name;
	progress->samples = selection_total(&selection, &model->accumulator.totals).samples;
	progress->rate = progress->phase == PHASE_LOST
				 ? 0
				 : recent_samples_rate(&model->accumulator.recent, &selection,
						       player->position_ns);
	progress->has_coverage = !selection.is_sum && log_event_count_is_known(counts);
	progress->coverage = log_event_coverage(counts, &player->status.totals);
}

/* Hands the progress and a snapshot to the main thread. Takes the snapshot, which may be NULL. */
static void publish(struct model *model, struct top_snapshot *snapshot, bool is_busy)
{
	struct model_mailbox *mailbox = &model->mailbox;
	AUTO(top_snapshot) *unseen = NULL;

	update_progress(model);
	model->progress_due_ns = clock_now_ns() + PROGRESS_NS;
	pthread_mutex_lock(&mailbox->lock);
	mailbox->update.progress = model->progress;
	if (snapshot) {
		unseen = mailbox->update.snapshot;
		mailbox->update.snapshot = snapshot;
	}
	mailbox->update.is_final = model->player.has_ended && model->has_final_snapshot;
	mailbox->update.has_failed = model->error != NULL;
	mailbox->busy_since_ns = is_busy ? clock_now_ns() : 0;
	pthread_mutex_unlock(&mailbox->lock);
	eventfd_write(model->update_fd, 1);
}

/* Each line of text becomes a note, without the program's name in front. */
static struct error *keep_notes(struct top_snapshot *snapshot, char *text)
{
	for (char *line; (line = strsep(&text, "\n")) && *line;) {
		const char *colon = strstr(line, ": ");
		const char *note;

		TRY_ALLOC(note = arena_strdup(&snapshot->text, colon ? colon + 2 : line));
		TRY(ARRAY_PUSH(&snapshot->notes, note));
	}
	return NULL;
}

/* The warnings that report would print. */
static struct error *add_notes(struct model *model, const struct unresolved *unresolved,
			       struct top_snapshot *snapshot)
{
	const struct catalog *catalog = model->player.catalog;
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	TRY_ALLOC(stream);

	struct error *error = snapshot_builder_warn(&model->builder, stream);

	load_warn_heap(NULL, catalog, &model->player.status, stream);
	load_warn_events(NULL, catalog, &model->player.status.totals, stream);
	unresolved_warn(unresolved, catalog, stream);
	if (fclose(stream) != 0)
		error = error_first(error, error_no_memory());
	return error ?: keep_notes(snapshot, text);
}

static struct error *make_snapshot(struct model *model)
{
	const struct profile *totals = &model->accumulator.totals;
	struct selection selection = selected_event(model);
	AUTO(top_snapshot) *snapshot = NULL;
	struct unresolved unresolved;

	model->progress.stack_ends = selection_count_ends(&selection, totals);
	publish(model, NULL, true);
	TRY(unresolved_count(&selection, totals, &unresolved));
	model->progress.unresolved = unresolved.samples;
	TRY(player_list_live_heap(&model->player));
	TRY(snapshot_build(&model->builder, &model->state, model->player.position_ns, &snapshot));
	if (model->options->layout == TOP_NATIVE)
		TRY(add_notes(model, &unresolved, snapshot));
	model->snapshots += snapshot->rows.count > 0;
	model->is_snapshot_requested = false;
	model->has_final_snapshot = model->player.has_ended;
	publish(model, TAKE(snapshot), false);
	return NULL;
}

/* On a screen, the first snapshots follow each other sooner. */
static uint64_t pause_after_snapshot_ns(const struct model *model, uint64_t work_ns)
{
	uint64_t interval_ns = model->options->interval_ns;

	if (!model->options->is_batch && model->snapshots < 3)
		return MIN(interval_ns, PROGRESS_NS << model->snapshots);
	return MAX(interval_ns, MIN(work_ns * IDLE_TO_WORK_RATIO, 10 * NS_PER_S));
}

/* An empty last delta would wipe the final snapshot from the screen, or print it twice. */
static bool ends_with_empty_delta(const struct model *model)
{
	return model->accumulator.is_for_pmcstat && model->player.has_ended && model->snapshots &&
	       !model->accumulator.open_delta.by_stack.entries.count;
}

static struct error *refresh(struct model *model)
{
	uint64_t start_ns = clock_now_ns();
	uint64_t start_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	if (model->accumulator.is_for_pmcstat && !ends_with_empty_delta(model))
		accumulator_end_delta(&model->accumulator);
	model->refreshed_position_ns = model->player.position_ns;
	model->was_moved = false;
	TRY(make_snapshot(model));

	/* One slow snapshot may only have loaded a debug file, so it takes two to slow the rate. */
	uint64_t work_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;

	model->refresh_due_ns =
		start_ns + pause_after_snapshot_ns(model, MIN(work_ns, model->last_work_ns));
	model->last_work_ns = work_ns;
	return NULL;
}

static bool last_snapshot_was_taken(struct model *model)
{
	pthread_mutex_lock(&model->mailbox.lock);
	bool was_taken = !model->mailbox.update.snapshot;

	pthread_mutex_unlock(&model->mailbox.lock);
	return was_taken;
}

static bool refresh_is_due(struct model *model)
{
	const struct player *player = &model->player;
	bool is_time = clock_now_ns() >= model->refresh_due_ns && !player->is_paused &&
		       player->position_ns != model->refreshed_position_ns;
	bool is_end = player->has_ended && !model->has_final_snapshot;

	/* Plain text prints every snapshot, so none may take the place of another. */
	return model->was_moved || ((is_time || is_end) && last_snapshot_was_taken(model));
}

static struct error *publish_if_due(struct model *model)
{
	const struct player *player = &model->player;
	enum top_phase phase = phase_of(player);
	bool has_data = phase != PHASE_READING && player->catalog->events.count;

	if (player->has_ended && !model->has_final_snapshot &&
	    (!has_data || ends_with_empty_delta(model))) {
		model->has_final_snapshot = true;
		model->refreshed_position_ns = player->position_ns;
		publish(model, NULL, false);
	}
	/* Plain text shows only snapshots. */
	if (phase == PHASE_LOST && model->progress.phase != phase &&
	    !model->accumulator.is_for_pmcstat)
		model->is_snapshot_requested = true;
	if (has_data && refresh_is_due(model))
		return refresh(model);
	if (has_data && model->is_snapshot_requested)
		return make_snapshot(model);
	if (phase != model->progress.phase || (clock_now_ns() >= model->progress_due_ns &&
					       (phase == PHASE_READING || player->is_paused) &&
					       player->position_ns != model->progress.position_ns))
		publish(model, NULL, false);
	return NULL;
}

static struct error *apply_commands(struct model *model, struct player_commands commands,
				    bool is_paused)
{
	struct player *player = &model->player;
	bool was_paused = player->is_paused;

	player_pause(player, is_paused);
	player_change_speed(player, commands.speed_doublings);
	if (commands.resets)
		accumulator_reset(&model->accumulator, player->position_ns);
	if (commands.seeks_tenths)
		TRY(player_seek(player, commands.seeks_tenths));
	model->is_snapshot_requested = true;
	model->was_moved |= commands.resets || commands.seeks_tenths || (was_paused && !is_paused);
	/* A replay pauses by stopping its clock. Live samples keep coming, and are held back. */
	return accumulator_freeze(&model->accumulator, is_paused && !player_is_paced(player),
				  player->position_ns);
}

static struct error *take_request(struct model *model, bool *must_quit)
{
	struct model_mailbox *mailbox = &model->mailbox;

	pthread_mutex_lock(&mailbox->lock);
	struct player_commands commands = mailbox->commands;
	bool is_paused = mailbox->is_paused;
	bool has_request = mailbox->has_request;

	model->state = mailbox->state;
	*must_quit = mailbox->must_quit;
	mailbox->commands = (struct player_commands){ 0 };
	mailbox->has_request = false;
	pthread_mutex_unlock(&mailbox->lock);
	return has_request ? apply_commands(model, commands, is_paused) : NULL;
}

static void wait_for_work(struct model *model, enum player_need need)
{
	const struct player *player = &model->player;
	struct pollfd fds[] = { { model->request_fd, POLLIN },
				{ source_fd(player->source), POLLIN } };
	bool is_idle = player->is_paused || (player->has_ended && model->has_final_snapshot);
	/* Past the due time, only a block or the clock of a replay can bring something new. */
	int timeout_ms = player_is_paced(player) ? REPLAY_STEP_MS
						 : clock_ms_until(model->refresh_due_ns) ?: -1;
	eventfd_t requests;

	if (is_idle)
		timeout_ms = -1;
	if (model->progress.phase == PHASE_LIVE && (timeout_ms < 0 || timeout_ms > SILENCE_POLL_MS))
		timeout_ms = SILENCE_POLL_MS;
	poll(fds, need == PLAYER_NEEDS_INPUT ? 2 : 1, timeout_ms);
	eventfd_read(model->request_fd, &requests);
}

static struct error *stop_source(struct model *model)
{
	struct source *source = model->player.source;

	model->was_left_early = !model->player.has_read_all;
	if (source_kind(source) == SOURCE_FILE || source_has_ended(source))
		return NULL;
	if (model->options->stop)
		model->options->stop(model->options->context);
	else
		source_stop(source);
	return player_drain(&model->player);
}

static struct error *work(struct model *model)
{
	for (;;) {
		enum player_need need;
		bool must_quit;

		TRY(take_request(model, &must_quit));
		if (must_quit)
			break;
		TRY(player_step(&model->player, &need));
		TRY(publish_if_due(model));
		if (need != PLAYER_NEEDS_NOTHING)
			wait_for_work(model, need);
	}
	TRY(stop_source(model));
	/* Plain text ends with a snapshot, however early it is left. */
	if (model->options->is_batch && model->player.position_ns != model->refreshed_position_ns &&
	    !model->player.is_in_first_pass && model->player.catalog->events.count)
		return refresh(model);
	return NULL;
}

static void *run(void *argument)
{
	struct model *model = argument;

	model->error = work(model);
	publish(model, NULL, false);
	return NULL;
}

struct error *model_create(const struct top_options *options, struct source *source,
			   struct catalog *catalog, const struct view_state *state,
			   struct model **out)
{
	AUTO(model) *model = calloc(1, sizeof(*model));

	TRY_ALLOC(model);
	model->options = options;
	model->state = model->mailbox.state = *state;
	pthread_mutex_init(&model->mailbox.lock, NULL);
	model->request_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	model->update_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (model->request_fd < 0 || model->update_fd < 0)
		return error_system(errno, "cannot make an eventfd");
	accumulator_init(&model->accumulator, catalog, options->layout == TOP_PMCSTAT);
	TRY(snapshot_builder_init(&model->builder, &model->accumulator, options));
	model->player = (struct player){ source, catalog, &options->filter, &model->accumulator,
					 options->speed };
	player_start(&model->player);
	if (options->is_batch)
		model->refresh_due_ns = clock_now_ns() + options->interval_ns;
	publish(model, NULL, false);
	TRY(thread_start(&model->thread, "model", run, model));
	model->is_running = true;
	*out = TAKE(model);
	return NULL;
}

static void join(struct model *model)
{
	if (!model->is_running)
		return;
	pthread_mutex_lock(&model->mailbox.lock);
	model->mailbox.must_quit = true;
	pthread_mutex_unlock(&model->mailbox.lock);
	eventfd_write(model->request_fd, 1);
	pthread_join(model->thread, NULL);
	model->is_running = false;
}

void model_destroy(struct model *model)
{
	join(model);
	error_destroy(model->error);
	top_snapshot_cleanup(&model->mailbox.update.snapshot);
	snapshot_builder_release(&model->builder);
	player_release(&model->player);
	accumulator_release(&model->accumulator);
	cleanup_close(&model->request_fd);
	cleanup_close(&model->update_fd);
	pthread_mutex_destroy(&model->mailbox.lock);
	free(model);
}

int model_fd(const struct model *model)
{
	return model->update_fd;
}

struct model_update model_take(struct model *model)
{
	struct model_mailbox *mailbox = &model->mailbox;
	eventfd_t count;

	eventfd_read(model->update_fd, &count);
	pthread_mutex_lock(&mailbox->lock);
	struct model_update update = mailbox->update;

	update.busy_ns = mailbox->busy_since_ns ? clock_now_ns() - mailbox->busy_since_ns : 0;
	mailbox->update.snapshot = NULL;
	pthread_mutex_unlock(&mailbox->lock);
	if (update.snapshot)
		eventfd_write(model->request_fd, 1);
	return update;
}

void model_request(struct model *model, const struct view_state *state, bool is_paused,
		   struct player_commands commands)
{
	struct model_mailbox *mailbox = &model->mailbox;

	pthread_mutex_lock(&mailbox->lock);
	mailbox->state = *state;
	mailbox->is_paused = is_paused;
	mailbox->commands.resets |= commands.resets;
	mailbox->commands.seeks_tenths += commands.seeks_tenths;
	mailbox->commands.speed_doublings += commands.speed_doublings;
	mailbox->has_request = true;
	pthread_mutex_unlock(&mailbox->lock);
	eventfd_write(model->request_fd, 1);
}

struct error *model_finish(struct model *model, struct top_totals *totals)
{
	join(model);
	TRY(TAKE(model->error));
	*totals = (struct top_totals){
		.source = source_name(model->player.source),
		.profile = &model->accumulator.totals,
		.status = model->player.status,
		.was_left_early = model->was_left_early,
	};
	TRY(snapshot_builder_warn(&model->builder, model->options->messages));
	return unresolved_count(NULL, totals->profile, &totals->unresolved);
}
