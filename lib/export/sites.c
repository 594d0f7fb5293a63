#include "export/sites.h"

struct sites {
	const struct catalog *catalog;
	enum symbol_detail detail;
	struct labels *marks;
	ARRAY(struct site *) by_id;
	struct table functions;
	struct arena arena;
};

struct error *sites_create(const struct catalog *catalog, enum symbol_detail detail,
			   struct sites **out)
{
	AUTO(sites) *sites = NULL;

	TRY_ALLOC(sites = calloc(1, sizeof(*sites)));
	sites->catalog = catalog;
	sites->detail = detail;
	sites->functions.key_size = offsetof(struct site_function, mangled_name);
	sites->functions.row_size = sizeof(struct site_function);
	TRY(labels_create(catalog, (struct label_options){ 0 }, &sites->marks));
	*out = TAKE(sites);
	return NULL;
}

void sites_destroy(struct sites *sites)
{
	if (sites->marks)
		labels_destroy(sites->marks);
	free(sites->by_id.items);
	table_release(&sites->functions);
	arena_release(&sites->arena);
	free(sites);
}

static struct error *intern_function(struct sites *sites, struct site_function function,
				     uint32_t *id)
{
	TRY(table_intern(&sites->functions, &function, id, NULL));
	if (function.mangled_name)
		*(struct site_function *)table_row(&sites->functions, *id) = function;
	return NULL;
}

static struct error *resolve_root(struct sites *sites, enum log_stack_end end, struct site *site)
{
	struct site_function mark = { .object = SITE_NO_OBJECT };
	struct site_level *level;
	uint32_t label;

	site->object = SITE_NO_OBJECT;
	TRY(labels_of_stack_end(sites->marks, end, &label));
	if (label == LABEL_NONE)
		return NULL;
	TRY_ALLOC(site->levels = level = arena_alloc(&sites->arena, sizeof(*level)));
	site->level_count = 1;
	mark.name = labels_get(sites->marks, label)->name;
	return intern_function(sites, mark, &level->function);
}

static struct error *resolve_frame(struct sites *sites, struct log_frame frame, struct site *site)
{
	struct symbol_place place;
	struct site_level *levels;

	TRY(symbolizer_resolve(sites->catalog->symbolizer, frame, sites->detail, &place));
	TRY_ALLOC(levels = arena_alloc(&sites->arena, place.level_count * sizeof(*levels)));
	for (size_t i = 0; i < place.level_count; i++) {
		struct site_function function = {
			.name = place.levels[i].name,
			.file = place.levels[i].file,
			.object = frame.object,
			.mangled_name = i + 1 == place.level_count ? place.mangled_name : NULL,
		};

		levels[i].line = place.levels[i].line;
		TRY(intern_function(sites, function, &levels[i].function));
	}
	*site = (struct site){
		.levels = levels,
		.level_count = place.level_count,
		.id = site->id,
		.object = frame.object,
		.is_unresolved = place.is_unresolved,
		.is_return = frame.flags & LOG_FRAME_RETURN,
		.offset = frame.offset,
		.address = place.address,
		.function_address = place.address - frame.offset + place.function_offset,
		.function_size = place.function_size,
		.generation = symbolizer_generation(sites->catalog->symbolizer),
	};
	return NULL;
}

static bool is_stale(const struct sites *sites, const struct site *site)
{
	return site->is_unresolved &&
	       site->generation != symbolizer_generation(sites->catalog->symbolizer);
}

struct error *sites_of_node(struct sites *sites, uint32_t node, const struct site **out)
{
	const struct catalog *catalog = sites->catalog;
	bool is_root = node < LOG_FIRST_NODE;
	uint32_t id = is_root ? node : LOG_FIRST_NODE + catalog_node(catalog, node)->frame;

	if (id >= sites->by_id.count)
		TRY(ARRAY_RESIZE(&sites->by_id, sites_count(sites)));

	struct site *site = sites->by_id.items[id];

	if (!site || is_stale(sites, site)) {
		TRY_ALLOC(site = site ?: arena_alloc(&sites->arena, sizeof(*site)));
		site->id = id;
		TRY(is_root ? resolve_root(sites, node, site)
			    : resolve_frame(sites, *catalog_frame(catalog, id - LOG_FIRST_NODE),
					    site));
		sites->by_id.items[id] = site;
	}
	*out = site;
	return NULL;
}

size_t sites_count(const struct sites *sites)
{
	return LOG_FIRST_NODE + sites->catalog->frames.count;
}

size_t sites_function_count(const struct sites *sites)
{
	return sites->functions.count;
}

const struct site_function *sites_function(const struct sites *sites, uint32_t id)
{
	return table_row(&sites->functions, id);
}

const char *sites_object_path(const struct sites *sites, uint32_t object)
{
	if (object == SITE_NO_OBJECT)
		return "";
	return symbolizer_object(sites->catalog->symbolizer, object)->path;
}
