#include "base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <unistr.h>
#include <uniwidth.h>

#include "base/array.h"

enum {
	ESCAPE_COLUMNS = 4
};

/* One character of a text, or one invalid byte. */
struct glyph {
	size_t size;
	size_t columns;
	bool is_escaped;
};

char *text_format(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	return text;
}

/* Line and paragraph separators, and the marks that reorder what follows them. */
static bool disturbs_layout(ucs4_t code)
{
	return (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) ||
	       code == 0xfffe || code == 0xffff;
}

/* With no `special`, every valid character is kept. */
static struct glyph next_glyph(const char *text, const char *special)
{
	ucs4_t code;
	int size = u8_strmbtouc(&code, (const uint8_t *)text);

	if (size <= 0)
		return (struct glyph){ 1, ESCAPE_COLUMNS, true };

	int columns = uc_width(code, "UTF-8");

	if (special && (columns < 0 || disturbs_layout(code) || strchr(special, *text)))
		return (struct glyph){ size, (size_t)size * ESCAPE_COLUMNS, true };
	return (struct glyph){ size, MAX(columns, 0), false };
}

/* The length of the leading run of printable ASCII that needs no escape: most names whole. */
static size_t plain_length(const char *text, const char *special)
{
	size_t length = 0;

	while (text[length] >= ' ' && text[length] <= '~')
		length++;
	for (; special && *special; special++) {
		const char *found = memchr(text, *special, length);

		if (found)
			length = found - text;
	}
	return length;
}

/* Measures only, if stream is NULL. */
static size_t write_within(FILE *stream, const char *text, const char *special, size_t room)
{
	size_t used = plain_length(text, special);

	used = MIN(used, room);
	if (stream)
		fwrite(text, 1, used, stream);
	for (text += used; *text;) {
		struct glyph glyph = next_glyph(text, special);

		if (glyph.columns > room - used)
			break;
		for (size_t i = 0; stream && i < glyph.size; i++)
			fprintf(stream, glyph.is_escaped ? "\\x%02x" : "%c", (uint8_t)text[i]);
		used += glyph.columns;
		text += glyph.size;
	}
	return used;
}

size_t text_write(FILE *stream, const char *text, const char *special)
{
	return write_within(stream, text, special, SIZE_MAX);
}

void text_write_fitted(FILE *stream, const char *text, size_t columns)
{
	fprintf(stream, "%*s", (int)(columns - write_within(stream, text, "", columns)), "");
}

size_t text_columns(const char *text)
{
	return write_within(NULL, text, "", SIZE_MAX);
}

void text_erase_line(FILE *stream)
{
	fputs("\r\033[K", stream);
	fflush(stream);
}

char *text_escape(const char *text, const char *special)
{
	if (!text[plain_length(text, special)])
		return strdup(text);

	char *copy = NULL;
	size_t size;
	FILE *stream = open_memstream(&copy, &size);

	if (!stream)
		return NULL;
	write_within(stream, text, special, SIZE_MAX);
	if (fclose(stream) == 0)
		return copy;
	free(copy);
	return NULL;
}

char *text_valid_utf8(const char *text)
{
	return text_escape(text, NULL);
}

struct phrase text_count(uint64_t count)
{
	struct phrase phrase = { 0 };
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	char *out = phrase.text;

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	return phrase;
}

static struct phrase scaled(uint64_t amount, double step, int decimals, const char *const units[4])
{
	struct phrase phrase;
	double value = (double)amount;
	size_t unit = 0;

	for (; unit < 3 && value >= step; unit++)
		value /= step;
	snprintf(phrase.text, sizeof(phrase.text), "%.*f %s", unit ? decimals : 0, value,
		 units[unit]);
	return phrase;
}

struct phrase text_size(uint64_t size_bytes)
{
	return scaled(size_bytes, 1024, 1, (const char *[]){ "B", "KiB", "MiB", "GiB" });
}

struct phrase text_duration(uint64_t time_ns)
{
	return scaled(time_ns, 1000, 2, (const char *[]){ "ns", "us", "ms", "s" });
}
