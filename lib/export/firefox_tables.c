#include "export/firefox_tables.h"

#include "profile/labels.h"

#define NULL_CELL INT64_MIN

enum firefox_category {
	CATEGORY_OTHER,
	CATEGORY_USER,
	CATEGORY_KERNEL,
	CATEGORY_JIT,
};

static const struct {
	const char *name;
	const char *colour;
} categories[] = {
	[CATEGORY_OTHER] = { "Other", "grey" },
	[CATEGORY_USER] = { "User", "yellow" },
	[CATEGORY_KERNEL] = { "Kernel", "orange" },
	[CATEGORY_JIT] = { "JIT", "green" },
};

static const enum firefox_category category_of_kind[LOG_OBJECT_KINDS] = {
	[LOG_OBJECT_FILE] = CATEGORY_USER,     [LOG_OBJECT_VDSO] = CATEGORY_USER,
	[LOG_OBJECT_KERNEL] = CATEGORY_KERNEL, [LOG_OBJECT_MODULE] = CATEGORY_KERNEL,
	[LOG_OBJECT_JIT] = CATEGORY_JIT,       [LOG_OBJECT_MANAGED] = CATEGORY_JIT,
};

/* Rows of numbers, which the format stores by column. */
struct firefox_grid {
	ARRAY_MEMBERS(int64_t);
};

struct firefox_column {
	const char *name;     /* NULL ends a list */
	const char *constant; /* the JSON of every cell; NULL: the cells are in the grid */
};

#define ADD_ROW(grid, ...)                                                                         \
	add_row(grid, (const int64_t[]){ __VA_ARGS__ },                                            \
		COUNT_OF(((const int64_t[]){ __VA_ARGS__ })))

struct firefox_tables {
	const struct catalog *catalog;
	struct labels *labels;
	struct firefox_grid stacks, frames, functions, resources, sources;
	struct names strings, files;
	uint32_t stack_count, frame_count;
	/* A row's index plus one, or 0 if there is none yet. With inlined functions a frame has
	 * several rows: stack_of, by node, gives the innermost, and frame_of, by place, the
	 * outermost. */
	uint32_t *stack_of, *frame_of;
	struct id_map path;
};

struct error *firefox_tables_create(const struct catalog *catalog, struct firefox_tables **out)
{
	AUTO(firefox_tables) *tables = NULL;

	TRY_ALLOC(tables = calloc(1, sizeof(*tables)));
	tables->catalog = catalog;
	TRY(labels_create(catalog,
			  (struct label_options){ .keeps_places = true, .with_lines = true },
			  &tables->labels));
	TRY_ALLOC(tables->stack_of = calloc(catalog->nodes.count, sizeof(uint32_t)));
	TRY_ALLOC(tables->frame_of = calloc(labels_place_count(tables->labels), sizeof(uint32_t)));
	*out = TAKE(tables);
	return NULL;
}

void firefox_tables_destroy(struct firefox_tables *tables)
{
	labels_cleanup(&tables->labels);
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

static struct error *add_row(struct firefox_grid *grid, const int64_t *cells, size_t count)
{
	for (size_t i = 0; i < count; i++)
		TRY(ARRAY_PUSH(grid, cells[i]));
	return NULL;
}

static struct error *add_frames(struct firefox_tables *tables, const struct frame_place *place)
{
	const struct symbolizer *symbolizer = tables->catalog->symbolizer;
	bool has_object = place->object != LABEL_NO_OBJECT;
	enum firefox_category category =
		has_object ? category_of_kind[symbolizer_object(symbolizer, place->object)->kind]
			   : CATEGORY_OTHER;
	uint64_t address = frame_place_instruction(place);

	tables->frame_of[place->id] = tables->frame_count + 1;
	for (uint32_t depth = 0; depth < place->level_count; depth++, tables->frame_count++) {
		const struct place_level *level = &place->levels[place->level_count - 1 - depth];

		/* The reader keeps addresses in 32 bits. */
		TRY(ADD_ROW(&tables->frames,
			    has_object && address <= INT32_MAX ? (int64_t)address : -1, depth,
			    category, level->label,
			    level->line ? (int64_t)level->line : NULL_CELL));
	}
	return NULL;
}

static struct error *add_node(struct firefox_tables *tables, uint32_t node)
{
	const struct catalog_node *entry = catalog_node(tables->catalog, node);
	uint32_t prefix = node < LOG_FIRST_NODE ? 0 : tables->stack_of[entry->parent];
	const struct frame_place *place;

	TRY(labels_place_of_node(tables->labels, node, &place));
	if (!tables->frame_of[place->id])
		TRY(add_frames(tables, place));
	for (uint32_t depth = 0; depth < place->level_count; depth++) {
		TRY(ADD_ROW(&tables->stacks, tables->frame_of[place->id] - 1 + depth,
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

static struct error *add_function(struct firefox_tables *tables, const struct label *function)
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
		       function->object_id == LABEL_NO_OBJECT ? -1 : (int64_t)function->object_id,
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
static struct error *write_library(struct firefox_tables *tables, uint32_t id,
				   struct json_stream *json)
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

	json_stream_object(json, NULL);
	for (size_t i = 0; i < COUNT_OF(members); i++)
		json_stream_value(json, members[i][0], json_printable(members[i][1]));
	json_stream_value(json, "breakpadId", json_string(breakpad_id(&object->id).text));
	json_stream_value(json, "codeId",
			  object->id.kind == OBJECT_ID_BUILD
				  ? json_string(object_id_hex(&object->id).text)
				  : json_null());
	json_stream_close(json);
	TRY(names_intern(&tables->strings, name, &string));
	return ADD_ROW(&tables->resources, id, string);
}

static void write_grid(struct json_stream *json, const char *name, const struct firefox_grid *grid,
		       const struct firefox_column *columns)
{
	size_t width = 0, cell = 0;

	for (const struct firefox_column *column = columns; column->name; column++)
		width += !column->constant;

	size_t count = grid->count / MAX(width, 1);

	json_stream_object(json, name);
	json_stream_unsigned(json, "length", count);
	for (const struct firefox_column *column = columns; column->name;
	     cell += !column++->constant) {
		json_stream_array(json, column->name);
		for (size_t row = 0; row < count; row++) {
			int64_t value =
				column->constant ? NULL_CELL : grid->items[row * width + cell];

			if (value == NULL_CELL)
				json_stream_encoded(json, NULL, column->constant ?: "null");
			else if (value < 0)
				json_stream_value(json, NULL, json_integer(value));
			else
				json_stream_unsigned(json, NULL, value);
		}
		json_stream_close(json);
	}
	json_stream_close(json);
}

static void write_grids(const struct firefox_tables *tables, struct json_stream *json)
{
	/* clang-format off */
	write_grid(json, "stackTable", &tables->stacks, (const struct firefox_column[]){
		{ "frame" }, { "prefix" }, { 0 } });
	write_grid(json, "frameTable", &tables->frames, (const struct firefox_column[]){
		{ "address" }, { "inlineDepth" }, { "category" }, { "func" }, { "line" },
		{ "subcategory", "0" }, { "nativeSymbol", "null" }, { "innerWindowID", "null" },
		{ "column", "null" }, { 0 } });
	write_grid(json, "funcTable", &tables->functions, (const struct firefox_column[]){
		{ "name" }, { "resource" }, { "source" }, { "isJS", "false" },
		{ "relevantForJS", "false" }, { "lineNumber", "null" }, { "columnNumber", "null" },
		{ 0 } });
	write_grid(json, "resourceTable", &tables->resources, (const struct firefox_column[]){
		{ "lib" }, { "name" }, { "host", "null" }, { "type", "1" /* a library */ }, { 0 } });
	write_grid(json, "sources", &tables->sources, (const struct firefox_column[]){
		{ "filename" }, { "id", "null" }, { "startLine", "1" }, { "startColumn", "1" },
		{ "sourceMapURL", "null" }, { 0 } });
	write_grid(json, "nativeSymbols", &(struct firefox_grid){ 0 }, (const struct firefox_column[]){
		{ "libIndex" }, { "address" }, { "name" }, { "functionSize" }, { 0 } });
	/* clang-format on */
}

struct error *firefox_tables_write(struct firefox_tables *tables, struct json_stream *json)
{
	json_stream_array(json, "libs");
	for (uint32_t id = 0; id < symbolizer_object_count(tables->catalog->symbolizer); id++)
		TRY(write_library(tables, id, json));
	json_stream_close(json);
	for (uint32_t id = 0; id < labels_count(tables->labels); id++)
		TRY(add_function(tables, labels_get(tables->labels, id)));
	json_stream_object(json, "shared");
	json_stream_array(json, "stringArray");
	for (uint32_t id = 0; id < tables->strings.table.count; id++)
		json_stream_value(json, NULL, json_printable(names_text(&tables->strings, id)));
	json_stream_close(json);
	write_grids(tables, json);
	json_stream_close(json);
	return NULL;
}

void firefox_categories_write(struct json_stream *json)
{
	json_stream_array(json, "categories");
	for (size_t i = 0; i < COUNT_OF(categories); i++)
		json_stream_value(json, NULL,
				  json_pack("{sssss[s]}", "name", categories[i].name, "color",
					    categories[i].colour, "subcategories", "Other"));
	json_stream_close(json);
}
