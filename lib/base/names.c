#include "base/names.h"

#include <string.h>
#include <xxhash.h>

void names_release(struct names *names)
{
	TABLE_RELEASE(&names->table);
	arena_release(&names->text);
}

struct error *names_intern(struct names *names, const char *text, uint32_t *id)
{
	size_t length = strlen(text);
	XXH128_hash_t hash = XXH3_128bits(text, length);
	struct name_hash key = { hash.low64, hash.high64 };
	struct interned_name *name;

	TRY(TABLE_INTERN(&names->table, key, &name, NULL));
	*id = name - names->table.items;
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
	return names->table.items[id].text;
}
