#include "pmcstat/count_columns.h"

#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/text.h"

enum {
	LEAST_WIDTH = 15, /* the digits of a 48-bit counter */
	FILE_HEIGHT = 256,
};

static struct phrase prefix_of(const struct count_column *column)
{
	struct phrase prefix = { "p/" };

	if (column->cpu != LOG_NO_CPU)
		snprintf(prefix.text, sizeof(prefix.text), "s/%02u/", column->cpu);
	return prefix;
}

static int title_width(const struct count_column *column)
{
	return (int)(strlen(prefix_of(column).text) + text_columns(column->event));
}

static void write_header(const struct count_columns *columns, FILE *stream)
{
	fputs(columns->rows_written ? "\n# " : "# ", stream);
	ARRAY_EACH(column, columns) {
		fprintf(stream, "%*s%s", MAX(LEAST_WIDTH - title_width(column), 0), "",
			prefix_of(column).text);
		text_write(stream, column->event, "");
		fputc(' ', stream);
	}
	fputc('\n', stream);
}

static unsigned height_of(FILE *stream)
{
	struct winsize size;

	if (ioctl(fileno(stream), TIOCGWINSZ, &size) != 0 || size.ws_row <= 2)
		return FILE_HEIGHT;
	return size.ws_row - 2;
}

void count_columns_write(struct count_columns *columns, FILE *stream)
{
	flockfile(stream);
	if (columns->rows_written % height_of(stream) == 0)
		write_header(columns, stream);
	fputs("  ", stream);
	ARRAY_EACH(column, columns) {
		int width = MAX(LEAST_WIDTH, title_width(column));

		if (column->is_missing)
			fprintf(stream, "%*s ", width, "-");
		else
			fprintf(stream, "%*" PRIu64 " ", width, column->value);
	}
	fputc('\n', stream);
	fflush(stream);
	funlockfile(stream);
	columns->rows_written++;
}
