#include "source/ssh.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/text.h"
#include "symbol/remote_rules.h"

/*
 * The script that the device runs is made of the pieces below. It is one line, since csh takes no
 * newline in a word, and it needs only what every busybox has.
 */
#define SCRIPT_START "ask() { printf '" DEVICE_REQUEST "%s\\n' \"$*\" >&2; }; "

/* Memory comes before flash, which wears. */
#define USUAL_PLACES                                                                               \
	"\"$XDG_RUNTIME_DIR\" \"$TMPDIR\" /tmp /run /dev/shm /var/run /var/tmp \"$HOME\" "         \
	"/data/local/tmp /data /var /dev"

/* Prints the path of a checked recorder in one of the folders that are its arguments. */
static const char provide_function[] =
	"provide() { ask recorder \"$(uname -m)\"; read -r sum size || exit 1; u=$(id -u); "
	"own() { [ ! -L \"$1\" ] && [ -O \"$1\" ] && chmod 700 \"$1\" 2>/dev/null; }; "
	"good() { own \"$1\" && [ \"$(\"$1\" --fingerprint 2>/dev/null </dev/null)\" = $sum ]; }; "
	"for d; do d=$d/.pmcprof-$u; "
	"own \"$d\" && good \"$d/pmcprof\" && echo \"$d/pmcprof\" && exit; done; "
	"why=no-place; for d; do [ -n \"$d\" ] || continue; d=$d/.pmcprof-$u; f=$d/new.$$; "
	"mkdir -m 700 \"$d\" 2>/dev/null; own \"$d\" || continue; "
	/* Only running a file shows that a mount allows it. */
	"if { echo '#!/bin/sh' >\"$f\" && own \"$f\" && \"$f\"; } 2>/dev/null; then "
	"ask upload \"$d\"; "
	/* If the folder fills up, the rest must still be taken from stdin. */
	"if head -c $size | { cat >\"$f\" || { cat >/dev/null; false; }; } 2>/dev/null; then "
	"why=cannot-run; good \"$f\" && mv -f \"$f\" \"$d/pmcprof\" && "
	"{ ln -sf pmcprof \"$d/pmcstat\" 2>/dev/null; echo \"$d/pmcprof\"; exit; }; fi; fi; "
	"rm -f \"$f\"; rmdir \"$d\" 2>/dev/null; [ $why = no-place ] || break; done; "
	"ask $why; exit 1; }; ";

static const char offer_rules[] =
	"case $(\"$pmcprof\" record --help 2>/dev/null </dev/null) in "
	"*--rules-from-stdin*) shift; set -- record --rules-from-stdin \"$@\";; "
	"*usage*) ask too-old;; esac; ";

/* Inside single quotes, fish still interprets \ and csh !. So they are escaped outside, like '. */
static void append_quoted(struct buffer *line, const char *word)
{
	buffer_append(line, "'", 1);
	for (; *word; word++) {
		if (strchr("'\\!", *word))
			buffer_append(line, (char[]){ '\'', '\\', *word, '\'' }, 4);
		else
			buffer_append(line, word, 1);
	}
	buffer_append(line, "'", 1);
}

static void append_text(struct buffer *line, const char *text)
{
	buffer_append(line, text, strlen(text));
}

/* A leading ~/ is left for the device's shell to expand. */
static void append_path(struct buffer *line, const char *path)
{
	size_t home = text_starts_with(path, "~/") ? 2 : 0;

	buffer_append(line, "~/", home);
	append_quoted(line, path + home);
}

/* Leaves the program's path in $pmcprof. */
static void append_search(struct buffer *script, const struct ssh_options *options)
{
	if (options->program) {
		append_text(script, "pmcprof=");
		append_path(script, options->program);
		append_text(script, "; ");
		return;
	}
	append_text(script, provide_function);
	if (options->folder) {
		append_text(script, "pmcprof=$(provide ");
		append_path(script, options->folder);
	} else {
		append_text(script,
			    "pmcprof=$(command -v pmcprof) || pmcprof=$(provide " USUAL_PLACES);
	}
	append_text(script, ") || exit; ");
}

static struct error *make_script(const struct ssh_options *options, enum ssh_job job,
				 struct buffer *script)
{
	const char *prefix = options->prefix ?: "";

	append_text(script, SCRIPT_START);
	append_search(script, options);
	if (job == SSH_RECORD_WITH_RULES)
		append_text(script, offer_rules);
	if (job == SSH_PRINT) {
		/* Without a terminal, ssh passes on no signal. */
		append_text(script, "exec 3<&0 </dev/null; ({ read -r line <&3; "
				    "[ ! -d /proc/$$ ] || kill $$ || ");
		append_text(script, prefix);
		append_text(script, " kill $$; } >/dev/null 2>&1 &); exec 3<&-; printf '\036'; ");
	}
	append_text(script, "exec ");
	append_text(script, prefix);
	buffer_string(script, " \"$pmcprof\" \"$@\"", SIZE_MAX);
	return buffer_check(script);
}

/* ssh hands the user's shell one line. It may be any shell, so the script goes to sh. */
static struct error *make_remote_line(const struct ssh_options *options, enum ssh_job job,
				      const struct argument_list *arguments, struct buffer *line)
{
	SCOPED(buffer) script = { 0 };

	append_text(line, "exec ");
	if (options->program && !options->prefix && job == SSH_RECORD) {
		append_path(line, options->program);
	} else {
		TRY(make_script(options, job, &script));
		append_text(line, "sh -c ");
		append_quoted(line, (char *)script.bytes);
		append_text(line, " sh");
	}
	ARRAY_EACH(argument, arguments) {
		append_text(line, " ");
		append_quoted(line, *argument);
	}
	buffer_append(line, "", 1);
	return buffer_check(line);
}

static struct error *add_word(struct ssh_line *line, const char *word, size_t length)
{
	const char *kept;

	TRY_ALLOC(kept = arena_text(&line->text, word, length));
	return ARRAY_PUSH(&line->words, kept);
}

static struct error *add_flag(struct ssh_line *line, const char *flag, const char *value)
{
	TRY(ARRAY_PUSH(&line->words, flag));
	return add_word(line, value, strlen(value));
}

static struct error *add_option(struct ssh_line *line, const char *text)
{
	text += strspn(text, " ");
	if (*text != '-')
		return add_flag(line, "-o", text);
	for (size_t length; (length = strcspn(text, " ")); text += strspn(text, " ")) {
		TRY(add_word(line, text, length));
		text += length;
	}
	return NULL;
}

/* Takes HOST:PORT and [IPV6]:PORT apart. A bare IPv6 address and ssh://… are left to ssh. */
static struct error *add_host(struct ssh_line *line, const char *text)
{
	const char *at = strrchr(text, '@');
	const char *host = at ? at + 1 : text;
	const char *colon = strrchr(host, ':');
	bool is_bracketed = *host == '[' && colon && colon[-1] == ']';

	if (!colon || strstr(text, "://") || !(is_bracketed || colon == strchr(host, ':')))
		return add_flag(line, "--", text);

	AUTO_FREE char *name =
		text_format("%.*s%.*s", (int)(host - text), text,
			    (int)(colon - host) - 2 * is_bracketed, host + is_bracketed);

	TRY_ALLOC(name);
	TRY(add_flag(line, "-p", colon + 1));
	return add_flag(line, "--", name);
}

void ssh_line_release(struct ssh_line *line)
{
	free(line->words.items);
	arena_release(&line->text);
}

struct error *ssh_line_make(const struct ssh_options *options, enum ssh_job job,
			    const struct argument_list *arguments, struct ssh_line *out)
{
	SCOPED(buffer) remote = { 0 };
	char port[24];

	if (!*options->host || *options->host == '-')
		return error_hint(
			error_usage("'%s' is not the name of a host", options->host),
			"write --ssh [USER@]HOST, and give ssh's options with --ssh-option");
	TRY(make_remote_line(options, job, arguments, &remote));
	snprintf(port, sizeof(port), "%" PRIu64, options->port);
	TRY(ARRAY_PUSH(&out->words, "ssh"));
	if (options->port)
		TRY(add_flag(out, "-p", port));
	if (options->identity)
		TRY(add_flag(out, "-i", options->identity));
	ARRAY_EACH(option, &options->more)
		TRY(add_option(out, *option));
	/* A terminal at the other end would change the bytes of the log. */
	TRY(ARRAY_PUSH(&out->words, "-T"));
	TRY(add_host(out, options->host));
	TRY(add_word(out, (char *)remote.bytes, remote.size - 1));
	return ARRAY_PUSH(&out->words, NULL);
}

struct error *ssh_explain_failure(const struct ssh_options *options)
{
	bool has_flags = options->port || options->identity || options->more.count ||
			 strchr(options->host, ':');
	struct error *error = error_create("cannot reach %s through ssh", options->host);

	if (has_flags)
		return error_hint(error,
				  "make ssh itself work first, with that port and those options");
	return error_hint(error,
			  "make `ssh %s true` work first; --ssh-port, --ssh-identity and "
			  "--ssh-option pass on what that needs",
			  options->host);
}
