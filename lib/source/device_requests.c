#include "source/device_requests.h"

#include <endian.h>
#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/thread.h"
#include "source/request_lines.h"
#include "source/rule_image.h"
#include "source/static_recorders.h"
#include "symbol/remote_rules.h"

enum {
	CHUNK_BYTES = 16 << 10,
	LAST_CHUNKS = 64, /* bounds the final drain, in case another process goes on writing */
};

struct device_requests {
	const struct ssh_options *ssh;
	FILE *messages;
	struct rule_supplier *rules;
	struct static_recorder recorder;
	struct request_lines lines;
	struct error *error;
	int message_fd, answer_fd, stop_fd;
	pthread_t thread;
	bool has_thread;
};

static struct error *offer_recorder(struct device_requests *self, const char *machine)
{
	struct static_recorder *recorder = &self->recorder;

	if (!recorder->contents.size)
		TRY(static_recorder_load(machine, self->ssh->host, recorder));
	dprintf(self->answer_fd, "%s %zu\n", recorder->fingerprint.text, recorder->contents.size);
	return NULL;
}

static struct error *upload_recorder(struct device_requests *self, const char *folder)
{
	const struct buffer *contents = &self->recorder.contents;

	notice(self->messages, "uploading the %s recorder (%s) to %s on %s",
	       self->recorder.arch.text, text_size(contents->size).text, folder, self->ssh->host);
	file_write_all(self->answer_fd, contents->bytes, contents->size);
	return NULL;
}

static struct error *explain_no_place(struct device_requests *self, const char *unused)
{
	return error_hint(
		error_create("%s on %s can take the recorder (%s) and run it",
			     self->ssh->folder ? "not even --remote-dir" : "no usual folder",
			     self->ssh->host, text_size(self->recorder.contents.size).text),
		"name one that is writable, has room and is not mounted noexec with "
		"--remote-dir DIR");
}

static struct error *explain_cannot_run(struct device_requests *self, const char *unused)
{
	return error_hint(error_create("the %s recorder does not run on %s, or arrived damaged",
				       self->recorder.arch.text, self->ssh->host),
			  "build it again from these sources, with scripts/build-static or, as "
			  "pmcprof-remote(7) shows, with the device's SDK");
}

static struct error *warn_too_old(struct device_requests *self, const char *unused)
{
	notice(self->messages,
	       "the pmcprof on %s is too old to take unwind rules from here; if stacks are short, "
	       "have a new one uploaded with --remote-dir DIR",
	       self->ssh->host);
	return NULL;
}

static struct error *send_rules(struct device_requests *self, const char *text)
{
	SCOPED(buffer) image = { 0 };
	struct log_object object;
	AUTO(elf_file) *file = self->rules && request_parse_object(text, &object)
				       ? self->rules->open(self->rules, &object)
				       : NULL;

	if (file && (!error_absent(rule_image_append(file, &image)) ||
		     image.size > REMOTE_RULES_LARGEST_BYTES)) {
		notice(self->messages, "the unwind rules of %s are too large to send", object.path);
		image.size = 0;
	}
	file_write_all(self->answer_fd, &(uint64_t){ htole64(image.size) }, sizeof(uint64_t));
	file_write_all(self->answer_fd, image.bytes, image.size);
	return NULL;
}

static const struct {
	const char *start;
	struct error *(*answer)(struct device_requests *self, const char *rest);
} answers[] = {
	{ "recorder ", offer_recorder },  { "upload ", upload_recorder },
	{ "no-place", explain_no_place }, { "cannot-run", explain_cannot_run },
	{ "too-old", warn_too_old },	  { "rules ", send_rules },
};

static void answer(void *context, const char *request)
{
	struct device_requests *self = context;

	for (size_t i = 0; i < COUNT_OF(answers) && !self->error; i++)
		if (text_starts_with(request, answers[i].start))
			self->error = answers[i].answer(self, request + strlen(answers[i].start));
	/* The device is waiting, and gives up at the end of its input. */
	if (self->error)
		shutdown(self->answer_fd, SHUT_WR);
}

static void *serve(void *argument)
{
	struct device_requests *self = argument;
	struct pollfd watched[] = { { self->message_fd, POLLIN }, { self->stop_fd, POLLIN } };
	char text[CHUNK_BYTES];

	for (int left = LAST_CHUNKS; left; left -= watched[1].revents != 0) {
		poll(watched, COUNT_OF(watched), -1);

		ssize_t got = read(self->message_fd, text, sizeof(text));

		if (got == 0 || (got < 0 && watched[1].revents))
			break;
		request_lines_feed(&self->lines, text, MAX(got, 0));
	}
	request_lines_finish(&self->lines);
	return NULL;
}

struct error *device_requests_create(const struct ssh_options *ssh, const struct rule_places *rules,
				     FILE *messages, struct device_requests **out)
{
	struct device_requests *self;

	TRY_ALLOC(*out = self = malloc(sizeof(*self)));
	*self = (struct device_requests){ ssh,
					  messages,
					  .lines = { messages, answer, self },
					  .message_fd = -1,
					  .answer_fd = -1,
					  .stop_fd = eventfd(0, EFD_CLOEXEC) };
	if (self->stop_fd < 0)
		return error_system(errno, "cannot make an eventfd");
	return rules ? rule_files_create(rules, &self->rules) : NULL;
}

struct error *device_requests_start(struct device_requests *self, int message_fd, int answer_fd)
{
	self->message_fd = message_fd;
	self->answer_fd = answer_fd;
	if (answer_fd < 0)
		return error_system(errno, "cannot write to ssh");
	TRY(thread_start(&self->thread, "pmcprof-ssh", serve, self));
	self->has_thread = true;
	return NULL;
}

struct error *device_requests_finish(struct device_requests *self)
{
	if (self->has_thread) {
		shutdown(self->answer_fd, SHUT_WR);
		eventfd_write(self->stop_fd, 1);
		pthread_join(self->thread, NULL);
	}

	struct error *error = self->error;

	rule_supplier_cleanup(&self->rules);
	static_recorder_release(&self->recorder);
	cleanup_close(&self->message_fd);
	cleanup_close(&self->answer_fd);
	cleanup_close(&self->stop_fd);
	free(self);
	return error;
}
