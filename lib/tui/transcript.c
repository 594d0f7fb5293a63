#include "tui/transcript.h"

#include <pthread.h>
#include <string.h>

#include "base/text.h"

enum {
	ESCAPE = 0x1b,
	TAB_STOP = 8
};

/* Colours and cursor movements mean nothing in a line that is shown later, so they are dropped. */
enum escape_state {
	IN_TEXT,
	AFTER_RETURN,
	AFTER_ESCAPE,
	IN_SEQUENCE,
};

struct transcript {
	pthread_mutex_t lock;
	FILE *stream;
	FILE *destination;
	bool is_holding;
	enum escape_state scan;
	struct transcript_line open;
	size_t open_length;
	uint64_t finished;
	char *lines[TRANSCRIPT_LINES];
};

static void finish_line(struct transcript *transcript)
{
	char **slot = &transcript->lines[transcript->finished++ % TRANSCRIPT_LINES];

	free(*slot);
	*slot = strndup(transcript->open.text, transcript->open_length);
	transcript->open_length = 0;
}

static void append(struct transcript *transcript, char byte)
{
	if (transcript->open_length == TRANSCRIPT_LONGEST_LINE)
		finish_line(transcript);
	transcript->open.text[transcript->open_length++] = byte;
}

static enum escape_state hold_byte(struct transcript *transcript, char byte)
{
	if (byte == '\n') {
		finish_line(transcript);
		return IN_TEXT;
	}
	if (transcript->scan == AFTER_ESCAPE && byte == '[')
		return IN_SEQUENCE;
	if (transcript->scan == IN_SEQUENCE)
		return byte >= '@' && byte <= '~' ? IN_TEXT : IN_SEQUENCE;
	if (byte == '\r')
		return AFTER_RETURN;
	/* A progress meter writes its line again and again. */
	if (transcript->scan == AFTER_RETURN)
		transcript->open_length = 0;
	if (byte == ESCAPE)
		return AFTER_ESCAPE;
	if (byte == '\t') {
		do
			append(transcript, ' ');
		while (transcript->open_length % TAB_STOP);
	} else if (byte) {
		append(transcript, byte);
	}
	return IN_TEXT;
}

static ssize_t write_bytes(void *cookie, const char *bytes, size_t size)
{
	struct transcript *transcript = cookie;

	pthread_mutex_lock(&transcript->lock);
	if (transcript->is_holding)
		for (size_t i = 0; i < size; i++)
			transcript->scan = hold_byte(transcript, bytes[i]);
	else if (transcript->destination)
		fwrite(bytes, 1, size, transcript->destination);
	pthread_mutex_unlock(&transcript->lock);
	return size;
}

struct error *transcript_create(FILE *destination, struct transcript **out)
{
	AUTO(transcript) *transcript = calloc(1, sizeof(*transcript));

	TRY_ALLOC(transcript);
	pthread_mutex_init(&transcript->lock, NULL);
	transcript->destination = destination;
	TRY_ALLOC(transcript->stream = fopencookie(
			  transcript, "w", (cookie_io_functions_t){ .write = write_bytes }));
	setvbuf(transcript->stream, NULL, _IONBF, 0);
	*out = TAKE(transcript);
	return NULL;
}

void transcript_destroy(struct transcript *transcript)
{
	cleanup_fclose(&transcript->stream);
	transcript_pass_on(transcript);
	pthread_mutex_destroy(&transcript->lock);
	free(transcript);
}

FILE *transcript_stream(const struct transcript *transcript)
{
	return transcript->stream;
}

void transcript_hold(struct transcript *transcript)
{
	pthread_mutex_lock(&transcript->lock);
	transcript->is_holding = true;
	pthread_mutex_unlock(&transcript->lock);
}

static uint64_t first_kept(const struct transcript *transcript)
{
	return transcript->finished > TRANSCRIPT_LINES ? transcript->finished - TRANSCRIPT_LINES
						       : 0;
}

void transcript_pass_on(struct transcript *transcript)
{
	pthread_mutex_lock(&transcript->lock);
	if (transcript->open_length)
		finish_line(transcript);
	if (first_kept(transcript))
		notice(transcript->destination, "the first %s lines of output were not kept",
		       text_count(first_kept(transcript)).text);
	for (uint64_t number = first_kept(transcript); number < transcript->finished; number++) {
		AUTO_FREE char *line = TAKE(transcript->lines[number % TRANSCRIPT_LINES]);

		if (line && transcript->destination) {
			AUTO_FREE char *escaped = text_escape(line, "");

			fprintf(transcript->destination, "%s\n", escaped ? escaped : "");
		}
	}
	transcript->finished = 0;
	transcript->is_holding = false;
	pthread_mutex_unlock(&transcript->lock);
}

uint64_t transcript_count(struct transcript *transcript)
{
	pthread_mutex_lock(&transcript->lock);
	uint64_t count = transcript->finished + (transcript->open_length > 0);

	pthread_mutex_unlock(&transcript->lock);
	return count;
}

struct transcript_line transcript_line(struct transcript *transcript, uint64_t number)
{
	struct transcript_line line = { 0 };

	pthread_mutex_lock(&transcript->lock);
	const char *kept = transcript->lines[number % TRANSCRIPT_LINES];

	if (number == transcript->finished)
		memcpy(line.text, transcript->open.text, transcript->open_length);
	else if (number >= first_kept(transcript) && number < transcript->finished && kept)
		memcpy(line.text, kept, strlen(kept));
	pthread_mutex_unlock(&transcript->lock);
	return line;
}
