#include "export/file_names.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

enum {
	LONGEST_STEM = 200 /* leaves room for a number and a suffix within NAME_MAX */
};

void file_names_release(struct file_names *names)
{
	names_release(&names->stems);
	free(names->uses.items);
}

static bool is_harmless(unsigned char letter, bool is_first)
{
	return (isascii(letter) && isalnum(letter)) || (!is_first && strchr(".+-:=,#", letter));
}

struct error *file_names_choose(struct file_names *names, const char *wanted, char **out)
{
	char stem[LONGEST_STEM + 1] = "_";
	uint32_t stem_id;

	for (size_t i = 0; wanted[i] && i < LONGEST_STEM; i++)
		stem[i] = is_harmless(wanted[i], i == 0) ? wanted[i] : '_';
	TRY(names_intern(&names->stems, stem, &stem_id));
	if (stem_id == names->uses.count)
		TRY(ARRAY_PUSH(&names->uses, 0));

	uint32_t earlier = names->uses.items[stem_id]++;

	TRY_ALLOC(*out = earlier ? text_format("%s~%03u", stem, earlier) : strdup(stem));
	return NULL;
}
