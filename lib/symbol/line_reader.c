#include "symbol/line_reader.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool is_blank(char letter)
{
	return letter == ' ' || letter == '\t';
}

static struct error *refill(struct line_reader *reader, bool *got_more)
{
	if (reader->read_bytes >> 20 >= LINE_READER_MOST_MIB)
		return error_create("it is larger than %d MiB", LINE_READER_MOST_MIB);
	reader->end -= reader->first;
	memmove(reader->bytes, reader->bytes + reader->first, reader->end);
	reader->first = 0;

	size_t wanted = LINE_READER_BYTES - reader->end;

	if (reader->has_stop)
		wanted = MIN(wanted, reader->stop_bytes - reader->read_bytes);

	ssize_t got =
		wanted ? TEMP_FAILURE_RETRY(read(reader->fd, reader->bytes + reader->end, wanted))
		       : 0;

	if (got < 0)
		return error_system(errno, "cannot read it");
	if (!reader->read_bytes && got >= 3 && memcmp(reader->bytes, BYTE_ORDER_MARK, 3) == 0)
		reader->first = 3;

	char *fresh = reader->bytes + reader->end;

	reader->read_bytes += got;
	reader->end += got;
	while ((fresh = memchr(fresh, '\r', reader->bytes + reader->end - fresh)))
		*fresh = '\n';
	*got_more = got > 0;
	return NULL;
}

static char *trim(char *first, char *end)
{
	while (end > first && is_blank(end[-1]))
		end--;
	*end = 0;
	while (is_blank(*first))
		first++;
	return first;
}

struct error *line_reader_next(struct line_reader *reader, char **line)
{
	for (bool got_more = true;;) {
		char *first = reader->bytes + reader->first;
		size_t size = reader->end - reader->first;
		char *newline = memchr(first, '\n', size);
		bool was_skipping = reader->is_skipping;

		if (newline || size == LINE_READER_BYTES ||
		    (size && !got_more && reader->is_complete)) {
			reader->first += newline ? (size_t)(newline - first) + 1 : size;
			reader->is_skipping = !newline;
			if (was_skipping)
				continue;
			*line = trim(first, newline ? newline : first + size);
			return NULL;
		}
		if (!got_more) {
			*line = NULL;
			return NULL;
		}
		TRY(refill(reader, &got_more));
	}
}

bool line_take_hex(char **line, uint64_t *value)
{
	/* One more than each digit's value. A test for the ranges mispredicts too often. */
	/* clang-format off */
	static const uint8_t digits[UINT8_MAX + 1] = {
		['0'] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10,
		['A'] = 11, 12, 13, 14, 15, 16,
		['a'] = 11, 12, 13, 14, 15, 16,
	};
	/* clang-format on */
	char *first = *line + ((*line)[0] == '0' && ((*line)[1] | 0x20) == 'x' ? 2 : 0);
	char *at = first;
	uint64_t number = 0;

	for (uint8_t digit; (digit = digits[(uint8_t)*at]); at++)
		number = number << 4 | (digit - 1);
	if (at == first || at - first > 16 || !is_blank(*at))
		return false;
	while (is_blank(*at))
		at++;
	*line = at;
	*value = number;
	return true;
}
