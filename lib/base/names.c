#include "base/names.h"

#include <string.h>
#include <xxhash.h>

struct name {
	XXH128_hash_t hash; /* wide enough to stand for the text */
	const char *text;
};

struct names names_empty(void)
{
	return (struct names){ .table = TABLE_OF(XXH128_hash_t, struct name) };
}

void names_release(struct names *names)
{
	table_release(&names->table);
	arena_release(&names->text);
}

struct error *names_intern(struct names *names, const char *text, uint32_t *id)
{
	size_t length = strlen(text);
	XXH128_hash_t hash = XXH3_128bits(text, length);

	TRY(table_intern(&names->table, &hash, id, NULL));

	struct name *name = table_row(&names->table, *id);

	if (!name->text)
		TRY_ALLOC(name->text = arena_text(&names->text, text, length));
	return NULL;
}

struct error *names_keep(struct names *names, const char *text, const char **copy)
{
	uint32_t id;

	TRY(names_intern(names, text, &id));
	*copy = names_text(names, id);
	return NULL;
}

const char *names_text(const struct names *names, uint32_t id)
{
	return ((const struct name *)table_row(&names->table, id))->text;
}
