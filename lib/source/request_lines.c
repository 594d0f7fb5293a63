#include "source/request_lines.h"

#include <string.h>
#include <sys/param.h>

#define MARK_BYTES strlen(DEVICE_REQUEST)

static void pass_on(const struct request_lines *lines, const char *text, size_t size)
{
	if (lines->messages && size) {
		fwrite(text, 1, size, lines->messages);
		fflush(lines->messages);
	}
}

void request_lines_finish(struct request_lines *lines)
{
	pass_on(lines, lines->line, lines->held);
	lines->held = 0;
}

static void hold(struct request_lines *lines, char byte)
{
	if (byte == DEVICE_REQUEST[0])
		request_lines_finish(lines);
	if (byte == '\n' && lines->held >= MARK_BYTES) {
		lines->line[lines->held] = '\0';
		lines->held = 0;
		lines->answer(lines->context, lines->line + MARK_BYTES);
		return;
	}
	lines->line[lines->held++] = byte;
	if (lines->held == sizeof(lines->line) ||
	    memcmp(lines->line, DEVICE_REQUEST, MIN(lines->held, MARK_BYTES)) != 0)
		request_lines_finish(lines);
}

void request_lines_feed(struct request_lines *lines, const char *text, size_t size)
{
	for (const char *end = text + size; text < end;) {
		const char *mark =
			lines->held ? text : memchr(text, DEVICE_REQUEST[0], end - text) ?: end;

		pass_on(lines, text, mark - text);
		text = mark;
		if (text < end)
			hold(lines, *text++);
	}
}

bool request_parse_object(const char *text, struct log_object *out)
{
	int kind = text[0] - '0';

	if ((kind != OBJECT_ID_BUILD && kind != OBJECT_ID_CODE_HASH) || text[1] != ' ')
		return false;

	const char *hex = text + 2;
	size_t digits = strspn(hex, "0123456789abcdef");

	if (!digits || digits % 2 || digits / 2 > OBJECT_ID_LONGEST || hex[digits] != ' ')
		return false;
	*out = (struct log_object){ LOG_OBJECT_FILE, hex + digits + 1, { kind, digits / 2 } };
	for (size_t i = 0; i < out->id.size; i++)
		out->id.bytes[i] = strtoul((char[]){ hex[2 * i], hex[2 * i + 1], 0 }, NULL, 16);
	return true;
}
