#include "tui/top.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/interrupts.h"
#include "tui/screen.h"

#define SLOW_SNAPSHOT_NS (300 * NS_PER_MS)

enum {
	/* How soon new output, and a snapshot that takes long, are noticed. */
	POLL_MS = 200,
	/* After an interrupt, how long the reader of plain text may stall. */
	LAST_WRITE_MS = 2000,
};

struct top_session {
	struct screen screen;
	const struct screen_layout *layout;
	struct model *model;
	struct terminal *terminal; /* NULL for plain text */
	int keyboard;
	int window_signals;
	struct interrupts interrupts;
	uint64_t deadline_ns;
	uint64_t lines_drawn; /* of the transcript */
	bool must_draw;
	bool was_interrupted;
	bool has_stalled_reader; /* at or after an interrupt: print no more */
};

static struct error *draw(struct top_session *session)
{
	struct canvas canvas = canvas_on_terminal(session->terminal);

	session->must_draw = false;
	return session->layout->draw(&session->screen, &canvas);
}

/* The interrupts are blocked, so a plain write to a pipe that nobody reads would never end. */
static struct error *write_unless_interrupted(struct top_session *session, const char *text,
					      size_t size)
{
	FILE *out = session->screen.options->out;
	const struct interrupts *interrupts = &session->interrupts;

	for (size_t done = 0; done < size && !session->has_stalled_reader; done += PIPE_BUF) {
		struct pollfd fds[] = { { fileno(out), POLLOUT },
					{ interrupts->is_catching ? interrupts->fd : -1, POLLIN } };

		TEMP_FAILURE_RETRY(
			poll(fds, COUNT_OF(fds), session->was_interrupted ? LAST_WRITE_MS : -1));
		session->has_stalled_reader = !fds[0].revents;
		if (fds[0].revents &&
		    (!fwrite(text + done, MIN(size - done, PIPE_BUF), 1, out) || fflush(out) != 0))
			return error_system(errno, "cannot write the profile");
	}
	return NULL;
}

static struct error *print(struct top_session *session)
{
	const struct screen_layout *layout = session->layout;
	AUTO_FREE char *text = NULL;
	size_t size;
	AUTO_FCLOSE FILE *page = NULL;

	TRY_ALLOC(page = open_memstream(&text, &size));

	struct canvas canvas = canvas_on_stream(page, layout->width, layout->height);

	TRY(layout->draw(&session->screen, &canvas));
	fprintf(page, "%s\n", layout->separator);
	TRY_ALLOC(fflush(page) == 0);
	return write_unless_interrupted(session, text, size);
}

static struct error *take_update(struct top_session *session, bool has_update)
{
	struct screen *screen = &session->screen;
	struct model_update update = model_take(session->model);
	bool is_waiting = update.busy_ns > SLOW_SNAPSHOT_NS;
	uint64_t lines = transcript_count(screen->transcript);

	session->must_draw |= has_update || update.snapshot || is_waiting != screen->is_waiting ||
			      lines != session->lines_drawn;
	session->lines_drawn = lines;
	screen->progress = update.progress;
	screen->is_waiting = is_waiting;
	screen->must_quit |=
		update.has_failed || (update.is_final && screen->options->leaves_at_end);
	if (!update.snapshot)
		return NULL;
	top_snapshot_cleanup(&screen->snapshot);
	screen->snapshot = update.snapshot;
	return session->terminal ? NULL : print(session);
}

static bool same_view_state(const struct view_state *a, const struct view_state *b)
{
	return a->event == b->event && a->by == b->by && a->drill_down.by == b->drill_down.by &&
	       a->drill_down.label == b->drill_down.label && a->annotated == b->annotated &&
	       a->shows_recent == b->shows_recent && a->shows_addresses == b->shows_addresses &&
	       a->shows_offsets == b->shows_offsets && a->splits_cpus == b->splits_cpus &&
	       a->cpu_index == b->cpu_index && a->subject == b->subject &&
	       a->shows_tree == b->shows_tree && a->range.from_ns == b->range.from_ns &&
	       a->range.until_ns == b->range.until_ns;
}

/* The cursor moves when it is drawn, and the next key may act on it: so draw after every key. */
static struct error *handle_key(struct top_session *session, int key)
{
	struct screen *screen = &session->screen;
	const struct player_commands *commands = &screen->commands;
	struct view_state state = screen->state;
	bool was_paused = screen->is_paused;

	screen->commands = (struct player_commands){ 0 };
	if (key == CONTROL('l'))
		terminal_repaint(session->terminal);
	else
		session->layout->handle_key(screen, key);
	if (!same_view_state(&state, &screen->state) || was_paused != screen->is_paused ||
	    commands->resets || commands->seeks_tenths || commands->speed_doublings)
		model_request(session->model, &screen->state, screen->is_paused, *commands);
	return draw(session);
}

static struct error *take_keys(struct top_session *session)
{
	int key;

	while (!session->screen.must_quit &&
	       (key = terminal_key(session->terminal)) != KEYCODE_NOTHING)
		TRY(handle_key(session, key));
	terminal_show(session->terminal);
	return NULL;
}

static void take_window_signal(struct top_session *session)
{
	struct signalfd_siginfo signal;

	if (read(session->window_signals, &signal, sizeof(signal)) != sizeof(signal))
		return;
	if (signal.ssi_signo == SIGTSTP)
		terminal_suspend(session->terminal);
	else
		terminal_resize(session->terminal);
	session->must_draw = true;
}

static struct error *handle_events(struct top_session *session)
{
	struct screen *screen = &session->screen;
	struct pollfd fds[] = { { model_fd(session->model), POLLIN },
				{ session->interrupts.fd, POLLIN },
				{ session->keyboard, POLLIN },
				{ session->window_signals, POLLIN } };

	poll(fds, session->terminal ? 4 : 2, MIN(clock_ms_until(session->deadline_ns), POLL_MS));
	session->was_interrupted |= fds[1].revents && interrupts_take(&session->interrupts);
	screen->must_quit |= session->was_interrupted || (fds[2].revents & (POLLHUP | POLLERR)) ||
			     clock_now_ns() >= session->deadline_ns;
	if (fds[3].revents)
		take_window_signal(session);
	TRY(take_update(session, fds[0].revents));
	if (!session->terminal)
		return NULL;
	if (session->must_draw) {
		TRY(draw(session));
		terminal_show(session->terminal);
	}
	return fds[2].revents ? take_keys(session) : NULL;
}

static struct error *watch(struct top_session *session)
{
	while (!session->screen.must_quit)
		TRY(handle_events(session));
	return NULL;
}

static struct error *watch_on_terminal(struct top_session *session, const sigset_t *signals)
{
	AUTO_CLOSE int window_signals = signalfd(-1, signals, SFD_CLOEXEC | SFD_NONBLOCK);
	AUTO(terminal) *terminal = NULL;

	if (window_signals < 0)
		return error_system(errno, "cannot make a signalfd");
	TRY(terminal_create(session->screen.options->out, session->keyboard, &terminal));
	session->terminal = terminal;
	session->window_signals = window_signals;
	return watch(session);
}

static struct error *show(struct top_session *session)
{
	sigset_t signals;
	sigset_t mask;

	if (session->screen.options->is_batch)
		return watch(session);
	sigemptyset(&signals);
	sigaddset(&signals, SIGWINCH);
	sigaddset(&signals, SIGTSTP);
	sigaddset(&signals, SIGCONT);
	pthread_sigmask(SIG_BLOCK, &signals, &mask);

	struct error *error = watch_on_terminal(session, &signals);

	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	transcript_pass_on(session->screen.transcript);
	return error;
}

static struct error *run_session(struct top_session *session, struct source *source,
				 struct catalog *catalog)
{
	struct screen *screen = &session->screen;
	const struct top_options *options = screen->options;
	AUTO(model) *model = NULL;
	struct top_totals totals;

	screen->state = (struct view_state){ .event = EVENT_DEFAULT,
					     .subject = LABEL_NONE,
					     .annotated = LABEL_NONE };
	session->layout = options->layout == TOP_PMCSTAT ? &pmcstat_layout : &native_layout;
	session->layout->start(screen);
	session->deadline_ns =
		options->duration_ns ? clock_now_ns() + options->duration_ns : UINT64_MAX;
	if (!options->is_batch)
		transcript_hold(screen->transcript);
	TRY(model_create(options, source, catalog, &screen->state, &model));
	session->model = model;
	TRY(interrupts_catch(&session->interrupts));

	struct error *error = show(session);

	/* The rest may have to wait for the recorder or a debug file: a second Ctrl-C ends that. */
	interrupts_take(&session->interrupts);
	interrupts_release(&session->interrupts);
	error = error_first(error, model_finish(model, &totals));
	if (!error && options->is_batch)
		error = take_update(session, true);
	top_snapshot_cleanup(&screen->snapshot);
	TRY(error);
	return options->leave ? options->leave(options->context, &totals) : NULL;
}

struct error *top_run(const struct top_options *given, int *status)
{
	struct top_options options = *given;
	bool has_screen = !options.is_batch && isatty(fileno(options.out));
	AUTO_CLOSE int keyboard = has_screen ? terminal_open_keyboard() : -1;
	AUTO(transcript) *transcript = NULL;
	AUTO(catalog) *catalog = NULL;
	AUTO(source) *source = NULL;

	TRY(transcript_create(options.messages, &transcript));
	options.is_batch = keyboard < 0;
	options.leaves_at_end |= options.is_batch;
	options.interval_ns = options.interval_ns ?: NS_PER_S;
	options.source.is_live = true;
	options.source.failure_status = status;
	options.source.sysroot = options.symbols.sysroot;
	options.source.symbol_folders = options.symbols.folders;
	options.source.messages = options.symbols.messages = transcript_stream(transcript);
	TRY(catalog_create(&options.symbols, &catalog));
	/* A local command may print at once, so hold its output now. ssh may prompt, so not its. */
	if (!options.is_batch && options.recorder && !options.recorder->ssh.host)
		transcript_hold(transcript);
	TRY(options.recorder ? source_spawn(&options.source, options.recorder, &source)
			     : source_open(&options.source, &source));

	struct top_session session = { .screen = { &options, transcript }, .keyboard = keyboard };
	struct error *error = run_session(&session, source, catalog);

	*status = source_exit_status(source);
	return error;
}
