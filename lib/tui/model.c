#include "tui/model.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "profile/load.h"
#include "tui/player.h"

#define PROGRESS_NS (200 * NS_PER_MS)

enum {
	/* A profile so large that a picture takes long gets fewer: this is rest against work. */
	REST_RATIO = 20,
	REPLAY_STEP_MS = 25,
};

/* All that the two threads share. The lock is held only to copy. */
struct desk {
	pthread_mutex_t lock;
	struct wishes wishes;
	struct orders orders;
	bool is_paused;
	bool has_request;
	bool must_leave;
	struct news news;
	uint64_t busy_since_ns;
};

struct model {
	const struct top_options *options;
	struct desk desk;
	int request_fd;
	int news_fd;
	pthread_t thread;
	bool is_running;

	/* The rest belongs to the thread while it runs. */
	struct error *error;
	struct tally tally;
	struct player player;
	struct studio studio;
	struct wishes wishes;
	struct progress progress;
	uint64_t pictures;
	uint64_t refresh_due_ns;
	uint64_t progress_due_ns;
	uint64_t last_work_ns;
	uint64_t pictured_ns; /* the position at the last refresh */
	bool was_asked;	      /* a key waits for a picture */
	bool was_moved;	      /* by a seek or a reset, since the last refresh */
	bool has_pictured_end;
	bool was_left_early;
};

static enum phase phase_of(const struct player *player)
{
	if (player->is_surveying || player->is_seeking)
		return PHASE_READING;
	if (player->has_ended)
		return PHASE_ENDED;
	if (!player->blocks_counted)
		return PHASE_WAITING;
	return player_is_paced(player) ? PHASE_REPLAY : PHASE_LIVE;
}

static void update_progress(struct model *model)
{
	const struct player *player = &model->player;
	const struct catalog *catalog = player->catalog;
	struct progress *progress = &model->progress;

	progress->phase = phase_of(player);
	progress->can_seek = player_can_seek(player);
	progress->speed = player->speed;
	progress->position_ns = player->position_ns;
	progress->length_ns = player->length_ns;
	progress->source = source_name(player->source);
	progress->exit_status = source_exit_status(player->source);
	progress->lost = load_lost_samples(&player->status);
	progress->chart = model->tally.chart;
	if (!catalog->events.count)
		return;

	struct selection selection = wishes_selection(&model->wishes, &model->tally.whole);

	progress->command = catalog_recording(catalog, player->input.recording)->header.command;
	progress->event = selection.name;
	progress->samples = selection_total(&selection, &model->tally.whole).samples;
	progress->rate = tally_rate(&model->tally, &selection, player->position_ns);
}

/* Takes picture, which may be NULL. */
static void publish(struct model *model, struct picture *picture, bool is_busy)
{
	struct desk *desk = &model->desk;
	AUTO(picture) *unseen = NULL;

	update_progress(model);
	model->progress_due_ns = clock_now_ns() + PROGRESS_NS;
	pthread_mutex_lock(&desk->lock);
	desk->news.progress = model->progress;
	if (picture) {
		unseen = desk->news.picture;
		desk->news.picture = picture;
	}
	desk->news.is_final = model->player.has_ended && model->has_pictured_end;
	desk->news.has_failed = model->error != NULL;
	desk->busy_since_ns = is_busy ? clock_now_ns() : 0;
	pthread_mutex_unlock(&desk->lock);
	eventfd_write(model->news_fd, 1);
}

/* Of every event if selection is NULL. */
static struct error *count_unresolved(struct model *model, const struct selection *selection,
				      uint64_t *out)
{
	const struct profile *whole = &model->tally.whole;
	struct labels *functions;
	uint32_t label;

	TRY(studio_labels(&model->studio, BY_FUNCTION, &functions));
	*out = 0;
	for (size_t id = 0; id < whole->entries.count; id++) {
		const struct profile_entry *entry = profile_entry(whole, id);

		if (selection && !selection_has(selection, entry->event))
			continue;
		TRY(labels_of_self(functions, entry, &label));
		if (labels_get(functions, label)->is_unresolved)
			*out += entry->weight.samples;
	}
	return NULL;
}

static struct error *make_picture(struct model *model)
{
	struct tally *tally = &model->tally;
	const struct wishes *wishes = &model->wishes;
	struct selection selection = wishes_selection(wishes, &tally->whole);
	struct picture *picture;

	selection_stack_ends(&selection, &tally->whole, model->progress.stack_ends);
	publish(model, NULL, true);
	TRY(count_unresolved(model, &selection, &model->progress.unresolved));
	if (wishes->shows_recent && !tally->shows_deltas)
		TRY(tally_refresh(tally));
	TRY(picture_create(&model->studio,
			   sums_profile(wishes->shows_recent ? &tally->recent : &tally->accumulated,
					wishes->by,
					wishes->splits_cpus ? BY_CPU : wishes->focus.by),
			   wishes, selection, &picture));
	model->pictures += picture->rows.count > 0;
	model->was_asked = false;
	model->has_pictured_end = model->player.has_ended;
	publish(model, picture, false);
	return NULL;
}

/* On a screen, the first pictures follow each other sooner. */
static uint64_t pause_after_picture_ns(const struct model *model, uint64_t work_ns)
{
	uint64_t interval_ns = model->options->interval_ns;

	if (!model->options->is_batch && model->pictures < 3)
		return MIN(interval_ns, PROGRESS_NS << model->pictures);
	return MAX(interval_ns, MIN(work_ns * REST_RATIO, 10 * NS_PER_S));
}

/* Such a period would wipe the picture that is meant to stay, or print it twice. */
static bool ends_with_empty_delta(const struct model *model)
{
	return model->tally.shows_deltas && model->player.has_ended && model->pictures &&
	       !model->tally.slices[0].by_stack.entries.count;
}

static struct error *refresh(struct model *model)
{
	uint64_t start_ns = clock_now_ns();
	uint64_t start_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	if (model->tally.shows_deltas && !ends_with_empty_delta(model))
		TRY(tally_refresh(&model->tally));
	tally_age(&model->tally, model->player.position_ns);
	model->pictured_ns = model->player.position_ns;
	model->was_moved = false;
	TRY(make_picture(model));

	/* One slow picture is a debug file being read, and says nothing of the next. */
	uint64_t work_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;

	model->refresh_due_ns =
		start_ns + pause_after_picture_ns(model, MIN(work_ns, model->last_work_ns));
	model->last_work_ns = work_ns;
	return NULL;
}

static bool last_picture_was_taken(struct model *model)
{
	pthread_mutex_lock(&model->desk.lock);
	bool was_taken = !model->desk.news.picture;

	pthread_mutex_unlock(&model->desk.lock);
	return was_taken;
}

static bool refresh_is_due(struct model *model)
{
	const struct player *player = &model->player;
	bool is_time = clock_now_ns() >= model->refresh_due_ns && !player->is_paused &&
		       player->position_ns != model->pictured_ns;
	bool is_end = player->has_ended && !model->has_pictured_end;

	/* Plain text prints every picture, so none may take the place of another. */
	return model->was_moved || ((is_time || is_end) && last_picture_was_taken(model));
}

static struct error *report(struct model *model)
{
	const struct player *player = &model->player;
	enum phase phase = phase_of(player);
	bool can_picture = phase != PHASE_READING && player->catalog->events.count;

	if (player->has_ended && !model->has_pictured_end &&
	    (!can_picture || ends_with_empty_delta(model))) {
		model->has_pictured_end = true;
		model->pictured_ns = player->position_ns;
		publish(model, NULL, false);
	}
	if (can_picture && refresh_is_due(model))
		return refresh(model);
	if (can_picture && model->was_asked)
		return make_picture(model);
	if (phase != model->progress.phase || (clock_now_ns() >= model->progress_due_ns &&
					       (phase == PHASE_READING || player->is_paused) &&
					       player->position_ns != model->progress.position_ns))
		publish(model, NULL, false);
	return NULL;
}

static struct error *obey(struct model *model, struct orders orders, bool is_paused)
{
	struct player *player = &model->player;
	bool was_paused = player->is_paused;

	player_pause(player, is_paused);
	player_change_speed(player, orders.speed_doublings);
	if (orders.resets)
		tally_reset(&model->tally, player->position_ns);
	if (orders.seeks_tenths)
		TRY(player_seek(player, orders.seeks_tenths));
	model->was_asked = true;
	model->was_moved |= orders.resets || orders.seeks_tenths || (was_paused && !is_paused);
	if (is_paused && !was_paused && !model->tally.shows_deltas)
		TRY(tally_refresh(&model->tally));
	/* In a replay it is the clock that stops. */
	return tally_freeze(&model->tally, is_paused && !player_is_paced(player));
}

static struct error *take_request(struct model *model, bool *must_leave)
{
	struct desk *desk = &model->desk;

	pthread_mutex_lock(&desk->lock);
	struct orders orders = desk->orders;
	bool is_paused = desk->is_paused;
	bool has_request = desk->has_request;

	model->wishes = desk->wishes;
	*must_leave = desk->must_leave;
	desk->orders = (struct orders){ 0 };
	desk->has_request = false;
	pthread_mutex_unlock(&desk->lock);
	return has_request ? obey(model, orders, is_paused) : NULL;
}

static void await(struct model *model, enum player_need need)
{
	const struct player *player = &model->player;
	struct pollfd fds[] = { { model->request_fd, POLLIN },
				{ source_fd(player->source), POLLIN } };
	bool is_still = player->is_paused || (player->has_ended && model->has_pictured_end);
	/* Past the due time, only a block or the clock of a replay can bring something new. */
	int timeout_ms = player_is_paced(player) ? REPLAY_STEP_MS
						 : clock_ms_until(model->refresh_due_ns) ?: -1;
	eventfd_t requests;

	poll(fds, need == PLAYER_NEEDS_INPUT ? 2 : 1, is_still ? -1 : timeout_ms);
	eventfd_read(model->request_fd, &requests);
}

static struct error *wind_down(struct model *model)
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
		bool must_leave;

		TRY(take_request(model, &must_leave));
		if (must_leave)
			break;
		TRY(player_step(&model->player, &need));
		TRY(report(model));
		if (need != PLAYER_NEEDS_NOTHING)
			await(model, need);
	}
	TRY(wind_down(model));
	/* Plain text ends with a picture, however early it is left. */
	if (model->options->is_batch && model->player.position_ns != model->pictured_ns &&
	    !model->player.is_surveying && model->player.catalog->events.count)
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
			   struct catalog *catalog, const struct wishes *wishes, struct model **out)
{
	AUTO(model) *model = calloc(1, sizeof(*model));

	TRY_ALLOC(model);
	model->options = options;
	model->wishes = model->desk.wishes = *wishes;
	pthread_mutex_init(&model->desk.lock, NULL);
	model->request_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	model->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (model->request_fd < 0 || model->news_fd < 0)
		return error_system(errno, "cannot make an eventfd");
	tally_init(&model->tally, catalog, options->layout == TOP_PMCSTAT);
	model->studio = (struct studio){ catalog, options };
	model->player =
		(struct player){ source, catalog, &options->filter, &model->tally, options->speed };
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
	pthread_mutex_lock(&model->desk.lock);
	model->desk.must_leave = true;
	pthread_mutex_unlock(&model->desk.lock);
	eventfd_write(model->request_fd, 1);
	pthread_join(model->thread, NULL);
	model->is_running = false;
}

void model_destroy(struct model *model)
{
	join(model);
	error_destroy(model->error);
	picture_cleanup(&model->desk.news.picture);
	studio_release(&model->studio);
	player_release(&model->player);
	tally_release(&model->tally);
	cleanup_close(&model->request_fd);
	cleanup_close(&model->news_fd);
	pthread_mutex_destroy(&model->desk.lock);
	free(model);
}

int model_fd(const struct model *model)
{
	return model->news_fd;
}

struct news model_take(struct model *model)
{
	struct desk *desk = &model->desk;
	eventfd_t count;

	eventfd_read(model->news_fd, &count);
	pthread_mutex_lock(&desk->lock);
	struct news news = desk->news;

	news.busy_ns = desk->busy_since_ns ? clock_now_ns() - desk->busy_since_ns : 0;
	desk->news.picture = NULL;
	pthread_mutex_unlock(&desk->lock);
	if (news.picture)
		eventfd_write(model->request_fd, 1);
	return news;
}

void model_ask(struct model *model, const struct wishes *wishes, bool is_paused,
	       struct orders orders)
{
	struct desk *desk = &model->desk;

	pthread_mutex_lock(&desk->lock);
	desk->wishes = *wishes;
	desk->is_paused = is_paused;
	desk->orders.resets |= orders.resets;
	desk->orders.seeks_tenths += orders.seeks_tenths;
	desk->orders.speed_doublings += orders.speed_doublings;
	desk->has_request = true;
	pthread_mutex_unlock(&desk->lock);
	eventfd_write(model->request_fd, 1);
}

struct error *model_finish(struct model *model, struct top_totals *totals)
{
	join(model);
	TRY(TAKE(model->error));
	*totals = (struct top_totals){
		.source = source_name(model->player.source),
		.profile = &model->tally.whole,
		.status = model->player.status,
		.was_left_early = model->was_left_early,
	};
	return count_unresolved(model, NULL, &totals->unresolved);
}
