#include "export/firefox_tables.h"

#include <inttypes.h>

#include "export/quote.h"
#include "export/sites.h"

#define NULL_CELL INT64_MIN

enum category {
	CATEGORY_OTHER,
	CATEGORY_USER,
	CATEGORY_KERNEL,
	CATEGORY_JIT,
};

const char firefox_categories[] =
	"[{\"name\":\"Other\",\"color\":\"grey\",\"subcategories\":[\"Other\"]},"
	"{\"name\":\"User\",\"color\":\"yellow\",\"subcategories\":[\"Other\"]},"
	"{\"name\":\"Kernel\",\"color\":\"orange\",\"subcategories\":[\"Other\"]},"
	"{\"name\":\"JIT\",\"color\":\"green\",\"subcategories\":[\"Other\"]}]";

static const enum category category_of_kind[LOG_OBJECT_KINDS] = {
	[LOG_OBJECT_FILE] = CATEGORY_USER,     [LOG_OBJECT_VDSO] = CATEGORY_USER,
	[LOG_OBJECT_KERNEL] = CATEGORY_KERNEL, [LOG_OBJECT_MODULE] = CATEGORY_KERNEL,
	[LOG_OBJECT_JIT] = CATEGORY_JIT,
};

/* Rows of numbers, which the format stores by column. */
struct grid {
	ARRAY_MEMBERS(int64_t);
};

struct column {
	const char *name;     /* NULL ends a list */
	const char *constant; /* what every row has; NULL: the next cell of the grid's row */
};

#define ADD_ROW(grid, ...)                                                                         \
	add_row(grid, (const int64_t[]){ __VA_ARGS__ },                                            \
		COUNT_OF(((const int64_t[]){ __VA_ARGS__ })))

struct firefox_tables {
	const struct catalog *catalog;
	struct sites *sites;
	struct grid stacks, frames, functions, resources, sources;
	struct names strings, files;
	uint32_t stack_count, frame_count;
	/* A row plus one, or 0: by node, its innermost level's; by site, its outermost level's. */
	uint32_t *stack_of, *frame_of;
	struct id_map path;
};

struct error *firefox_tables_create(const struct catalog *catalog, struct firefox_tables **out)
{
	AUTO(firefox_tables) *tables = NULL;

	TRY_ALLOC(tables = calloc(1, sizeof(*tables)));
	tables->catalog = catalog;
	tables->strings = names_empty();
	tables->files = names_empty();
	TRY(sites_create(catalog, SYMBOL_LINES, &tables->sites));
	TRY_ALLOC(tables->stack_of = calloc(catalog->nodes.count, sizeof(uint32_t)));
	TRY_ALLOC(tables->frame_of = calloc(sites_count(tables->sites), sizeof(uint32_t)));
	*out = TAKE(tables);
	return NULL;
}

void firefox_tables_destroy(struct firefox_tables *tables)
{
	if (tables->sites)
		sites_destroy(tables->sites);
	free(tables->stacks.items);
	free(tables->frames.items);
	free(tables->functions.items);
	free(tables->resources.items);
	free(tables->sources.items);
	names_release(&tables->strings);
	names_release(&tables->files);
	free(tables->stack_of);
	free(tables->frame_of);
	free(tables->path.items);
	free(tables);
}

static struct error *add_row(struct grid *grid, const int64_t *cells, size_t count)
{
	for (size_t i = 0; i < count; i++)
		TRY(ARRAY_PUSH(grid, cells[i]));
	return NULL;
}

static struct error *add_frames(struct firefox_tables *tables, const struct site *site)
{
	const struct symbolizer *symbolizer = tables->catalog->symbolizer;
	bool has_object = site->object != SITE_NO_OBJECT;
	enum category category =
		has_object ? category_of_kind[symbolizer_object(symbolizer, site->object)->kind]
			   : CATEGORY_OTHER;
	uint64_t address = site_instruction(site);

	tables->frame_of[site->id] = tables->frame_count + 1;
	for (uint32_t depth = 0; depth < site->level_count; depth++, tables->frame_count++) {
		const struct site_level *level = &site->levels[site->level_count - 1 - depth];

		/* The reader keeps addresses in 32 bits. */
		TRY(ADD_ROW(&tables->frames,
			    has_object && address <= INT32_MAX ? (int64_t)address : -1, depth,
			    category, level->function,
			    level->line ? (int64_t)level->line : NULL_CELL));
	}
	return NULL;
}

static struct error *add_node(struct firefox_tables *tables, uint32_t node)
{
	const struct catalog_node *entry = catalog_node(tables->catalog, node);
	uint32_t prefix = node < LOG_FIRST_NODE ? 0 : tables->stack_of[entry->parent];
	const struct site *site;

	TRY(sites_of_node(tables->sites, node, &site));
	if (!tables->frame_of[site->id])
		TRY(add_frames(tables, site));
	for (uint32_t depth = 0; depth < site->level_count; depth++) {
		TRY(ADD_ROW(&tables->stacks, tables->frame_of[site->id] - 1 + depth,
			    prefix ? (int64_t)prefix - 1 : NULL_CELL));
		prefix = ++tables->stack_count;
	}
	tables->stack_of[node] = prefix;
	return NULL;
}

struct error *firefox_tables_add_stack(struct firefox_tables *tables, uint32_t stack, uint32_t *row)
{
	for (uint32_t node = stack; !tables->stack_of[node];
	     node = catalog_node(tables->catalog, node)->parent) {
		TRY(ARRAY_PUSH(&tables->path, node));
		if (node < LOG_FIRST_NODE)
			break;
	}
	while (tables->path.count)
		TRY(add_node(tables, tables->path.items[--tables->path.count]));
	*row = tables->stack_of[stack] - 1;
	return NULL;
}

static struct error *add_function(struct firefox_tables *tables,
				  const struct site_function *function)
{
	size_t source_count = tables->files.table.count;
	uint32_t name, source = 0, file;

	TRY(names_intern(&tables->strings, function->name, &name));
	if (function->file)
		TRY(names_intern(&tables->files, function->file, &source));
	if (function->file && source == source_count) {
		TRY(names_intern(&tables->strings, function->file, &file));
		TRY(ADD_ROW(&tables->sources, file));
	}
	return ADD_ROW(&tables->functions, name,
		       function->object == SITE_NO_OBJECT ? -1 : (int64_t)function->object,
		       function->file ? (int64_t)source : NULL_CELL);
}

/* The first 16 bytes of the build id as a little-endian GUID, and an age of 0. */
static struct object_id_text breakpad_id(const struct object_id *id)
{
	static const uint8_t order[] = { 3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15 };
	struct object_id_text text = { 0 };

	for (size_t i = 0; i < COUNT_OF(order); i++)
		snprintf(text.text + 2 * i, 4, "%02X0", id->bytes[order[i]]);
	return text;
}

/* Objects are the libraries and the resources too, under the same numbers. */
static struct error *write_library(struct firefox_tables *tables, uint32_t id, FILE *stream)
{
	const struct log_object *object = symbolizer_object(tables->catalog->symbolizer, id);
	const char *name = symbolizer_object_name(tables->catalog->symbolizer, id);
	const char *members[][2] = {
		{ "name", name },
		{ "debugName", name },
		{ "path", object->path },
		{ "debugPath", object->path },
		{ "arch", catalog_recording(tables->catalog, 0)->header.arch },
	};
	uint32_t string;

	fputs(id ? ",{" : "{", stream);
	for (size_t i = 0; i < COUNT_OF(members); i++) {
		fprintf(stream, "\"%s\":", members[i][0]);
		TRY(quote_json_write(stream, members[i][1]));
		fputc(',', stream);
	}
	fprintf(stream, "\"breakpadId\":\"%s\",\"codeId\":", breakpad_id(&object->id).text);
	if (object->id.kind == OBJECT_ID_BUILD)
		fprintf(stream, "\"%s\"}", object_id_hex(&object->id).text);
	else
		fputs("null}", stream);
	TRY(names_intern(&tables->strings, name, &string));
	return ADD_ROW(&tables->resources, id, string);
}

static void write_grid(FILE *stream, const char *name, const struct grid *grid,
		       const struct column *columns)
{
	size_t width = 0, cell = 0;

	for (const struct column *column = columns; column->name; column++)
		width += !column->constant;

	size_t count = grid->count / MAX(width, 1);

	fprintf(stream, ",\n\"%s\":{\"length\":%zu", name, count);
	for (const struct column *column = columns; column->name; cell += !column++->constant) {
		fprintf(stream, ",\"%s\":[", column->name);
		for (size_t row = 0; row < count; row++) {
			int64_t value =
				column->constant ? NULL_CELL : grid->items[row * width + cell];

			if (row)
				fputc(',', stream);
			if (value == NULL_CELL)
				fputs(column->constant ?: "null", stream);
			else
				fprintf(stream, "%" PRId64, value);
		}
		fputc(']', stream);
	}
	fputc('}', stream);
}

static void write_grids(const struct firefox_tables *tables, FILE *stream)
{
	/* clang-format off */
	write_grid(stream, "stackTable", &tables->stacks, (const struct column[]){
		{ "frame" }, { "prefix" }, { 0 } });
	write_grid(stream, "frameTable", &tables->frames, (const struct column[]){
		{ "address" }, { "inlineDepth" }, { "category" }, { "func" }, { "line" },
		{ "subcategory", "0" }, { "nativeSymbol", "null" }, { "innerWindowID", "null" },
		{ "column", "null" }, { 0 } });
	write_grid(stream, "funcTable", &tables->functions, (const struct column[]){
		{ "name" }, { "resource" }, { "source" }, { "isJS", "false" },
		{ "relevantForJS", "false" }, { "lineNumber", "null" }, { "columnNumber", "null" },
		{ 0 } });
	write_grid(stream, "resourceTable", &tables->resources, (const struct column[]){
		{ "lib" }, { "name" }, { "host", "null" }, { "type", "1" /* a library */ }, { 0 } });
	write_grid(stream, "sources", &tables->sources, (const struct column[]){
		{ "filename" }, { "id", "null" }, { "startLine", "1" }, { "startColumn", "1" },
		{ "sourceMapURL", "null" }, { 0 } });
	write_grid(stream, "nativeSymbols", &(struct grid){ 0 }, (const struct column[]){
		{ "libIndex" }, { "address" }, { "name" }, { "functionSize" }, { 0 } });
	/* clang-format on */
}

struct error *firefox_tables_write(struct firefox_tables *tables, FILE *stream)
{
	fputs("\"libs\":[", stream);
	for (uint32_t id = 0; id < symbolizer_object_count(tables->catalog->symbolizer); id++)
		TRY(write_library(tables, id, stream));
	for (uint32_t id = 0; id < sites_function_count(tables->sites); id++)
		TRY(add_function(tables, sites_function(tables->sites, id)));
	fputs("],\n\"shared\":{\"stringArray\":", stream);
	TRY(quote_json_write_list(stream, &tables->strings));
	write_grids(tables, stream);
	fputc('}', stream);
	return NULL;
}
