#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "export/export.h"
#include "log/output.h"
#include "pmcprof/command.h"
#include "pmcprof/profile_flags.h"

#define FIELD(name) offsetof(struct view_arguments, name)
#define PAGE_SUFFIX ".html"

enum {
	/* A browser that still runs after this long is taken to have started. */
	BROWSER_START_MS = 1000,
	BROWSER_POLL_MS = 10,
};

struct view_arguments {
	struct export_options export;
	bool skips_browser;
};

static const struct flag flags[] = {
	{ 'o', "output", "FILE", flag_text, FIELD(export.path),
	  "the page to write (default: a new file in $TMPDIR or /tmp)" },
	{ 0, "no-open", NULL, flag_switch, FIELD(skips_browser), "only print the page's path" },
	{ 0 },
};

/* NULL if the variable is unset or empty. */
static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

static struct error *create_temporary_page(char **path)
{
	const char *folder = variable("TMPDIR") ?: "/tmp";

	TRY_ALLOC(*path = text_format("%s/pmcprof-XXXXXX" PAGE_SUFFIX, folder));

	AUTO_CLOSE int fd = mkstemps(*path, strlen(PAGE_SUFFIX));

	if (fd < 0)
		return error_hint(error_system(errno, "cannot create a file in %s", folder),
				  "name the page with -o");
	return NULL;
}

/* The browser outlives us, so it gets a session of its own and none of our pipes. */
static bool start_browser(const char *browser, const char *path)
{
	AUTO_FREE char *script = text_format("exec %s \"$1\"", browser);
	const char *arguments[] = { "sh", "-c", script, "sh", path, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	int status = 0;
	pid_t pid;

	if (!script)
		return false;
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
	posix_spawn_file_actions_init(&actions);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);

	int code = posix_spawn(&pid, "/bin/sh", &actions, &attributes, (char **)arguments, environ);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	if (code)
		return false;
	for (int waited_ms = 0; waited_ms < BROWSER_START_MS && !waitpid(pid, &status, WNOHANG);
	     waited_ms += BROWSER_POLL_MS)
		usleep(BROWSER_POLL_MS * NS_PER_MS / NS_PER_US);
	return status == 0;
}

static void open_page(const char *path)
{
	bool has_display = variable("DISPLAY") || variable("WAYLAND_DISPLAY");
	const char *browser = variable("BROWSER") ?: has_display ? "xdg-open" : NULL;

	if (!browser)
		notice(stderr, "there is no display here: copy this page to a machine with a "
			       "browser; it needs no other file");
	else if (!start_browser(browser, path))
		notice(stderr, "%s could not open the page: open it by hand, or set BROWSER",
		       browser);
}

static struct error *run(struct invocation *invocation)
{
	struct view_arguments *arguments = invocation->options;
	struct export_options *options = &arguments->export;
	AUTO_FREE char *temporary = NULL;
	AUTO_FREE char *absolute = NULL;

	if (options->path && output_is_standard(options->path))
		return error_hint(error_usage("view writes a file for the browser to open"),
				  "`pmcprof export --to flamegraph` writes the page to stdout");
	if (!options->path) {
		TRY(create_temporary_page(&temporary));
		options->path = temporary;
	}
	profile_flags_finish(&options->profile, &invocation->operands);

	struct error *error = export_run(options, stdout);

	if (error && temporary)
		unlink(temporary);
	TRY(error);
	absolute = realpath(options->path, NULL);
	puts(absolute ?: options->path);
	fflush(stdout);
	if (!arguments->skips_browser)
		open_page(absolute ?: options->path);
	return NULL;
}

static void release(void *options)
{
	filter_release(&((struct view_arguments *)options)->export.profile.filter);
}

const struct command view_command = {
	.name = "view",
	.summary = "explore a profile in the browser: timeline, flame graph and tables",
	.usage = "[SOURCE...] [FLAGS]",
	.details =
		"Writes one HTML page that needs no other file and no network, prints its path,\n"
		"and opens it with $BROWSER or xdg-open. In the page, ? lists the keys.\n",
	.examples = "  pmcprof record --off-cpu -- ./server && pmcprof view\n"
		    "  pmcprof view perf.data -o profile.html --no-open\n",
	.flags = (const struct flag_group[]){ { flags },
					      { profile_weight_flags, FIELD(export.profile) },
					      PROFILE_FLAG_GROUPS(FIELD(export.profile)),
					      { profile_to_flags, FIELD(export.profile) },
					      { 0 } },
	.operand_style = OPERANDS_WORDS,
	.most_words = SIZE_MAX,
	.options_size = sizeof(struct view_arguments),
	.defaults = &(const struct view_arguments){ .export.format = EXPORT_FLAMEGRAPH },
	.run = run,
	.release = release,
};
