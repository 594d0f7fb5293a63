#include "runtime/functions.h"

#include <sys/random.h>

#include "base/clock.h"

enum {
	MOST_FUNCTIONS = 1 << 20,
	MOST_NAME_BYTES = 256 << 20,
};

struct managed_file_row {
	struct managed_file_key {
		WITHOUT_PADDING(const char *runtime; const char *path;)
	} key;
	struct object *object;
};

struct managed_function_row {
	struct managed_function_key {
		WITHOUT_PADDING(struct object *file; const char *name;)
	} key;
	uint32_t index;
};

struct managed_functions {
	struct objects *objects;
	struct object_id id; /* functions are numbered as they come, so no other table may match */
	struct names names;
	size_t name_bytes;
	TABLE(struct managed_file_row) files;
	TABLE(struct managed_function_row) functions;
};

struct error *managed_functions_create(struct objects *objects, struct managed_functions **out)
{
	uint64_t unique = clock_read_ns(CLOCK_REALTIME), random = 0;

	if (getrandom(&random, sizeof(random), GRND_NONBLOCK) > 0)
		unique ^= random;
	TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct managed_functions){ objects, { OBJECT_ID_CODE_HASH, sizeof(unique) } };
	memcpy((*out)->id.bytes, &unique, sizeof(unique));
	return NULL;
}

void managed_functions_destroy(struct managed_functions *functions)
{
	if (!functions)
		return;
	names_release(&functions->names);
	TABLE_RELEASE(&functions->files);
	TABLE_RELEASE(&functions->functions);
	free(functions);
}

static struct error *keep(struct managed_functions *functions, const char *text, const char **copy)
{
	size_t before = functions->names.table.count;

	TRY(names_keep(&functions->names, text, copy));
	functions->name_bytes += functions->names.table.count > before ? strlen(text) : 0;
	return NULL;
}

static struct error *find_file(struct managed_functions *functions, const char *runtime,
			       const char *path, struct object **out)
{
	struct managed_file_key key = { runtime };
	struct managed_file_row *row;
	char bracketed[32];

	if (!*path)
		snprintf(bracketed, sizeof(bracketed), "[%s]", runtime);
	TRY(keep(functions, *path ? path : bracketed, &key.path));
	TRY(TABLE_INTERN(&functions->files, key, &row, NULL));
	if (!row->object)
		TRY(objects_add_lasting(functions->objects,
					&(struct log_object){ LOG_OBJECT_MANAGED, key.path,
							      functions->id, .anchor = runtime },
					&row->object));
	*out = row->object;
	return NULL;
}

struct error *managed_functions_add(struct managed_functions *functions, const char *runtime,
				    const char *name, const char *file,
				    struct managed_function *out)
{
	struct managed_function_key key;
	struct managed_function_row *row;
	bool is_new;

	if (functions->functions.count >= MOST_FUNCTIONS || functions->name_bytes > MOST_NAME_BYTES)
		name = file = "";
	TRY(find_file(functions, runtime, file, &key.file));
	TRY(keep(functions, name, &key.name));
	TRY(ARRAY_RESERVE(&key.file->managed_names, key.file->managed_names.count + 1));
	TRY(TABLE_INTERN(&functions->functions, key, &row, &is_new));
	if (is_new) {
		row->index = key.file->managed_names.count++;
		key.file->managed_names.items[row->index] = key.name;
	}
	*out = (struct managed_function){ key.file, row->index };
	return NULL;
}
