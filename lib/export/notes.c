#include "export/notes.h"

#include <string.h>

static ssize_t write_both(void *cookie, const char *bytes, size_t size)
{
	struct page_notes *notes = cookie;

	if (notes->user)
		fwrite(bytes, 1, size, notes->user);
	buffer_append(&notes->text, bytes, size);
	return (ssize_t)size;
}

struct error *page_notes_open(struct page_notes *notes, FILE *user)
{
	*notes = (struct page_notes){ .user = user };
	TRY_ALLOC(notes->stream =
			  fopencookie(notes, "w", (cookie_io_functions_t){ .write = write_both }));
	setbuf(notes->stream, NULL);
	return NULL;
}

void page_notes_release(struct page_notes *notes)
{
	cleanup_fclose(&notes->stream);
	buffer_release(&notes->text);
}

json_t *page_notes_list(const struct page_notes *notes)
{
	const struct buffer *text = &notes->text;
	AUTO_FREE char *copy = strndup(text->size ? (const char *)text->bytes : "", text->size);
	json_auto_t *list = json_array();

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		const char *after_program = strstr(line, ": ");

		if (after_program && json_array_append_new(list, json_text(after_program + 2)) != 0)
			return NULL;
	}
	return copy && !text->failed ? json_incref(list) : NULL;
}
