#include "export/flamegraph.h"

#include <inttypes.h>

#include "base/names.h"
#include "export/quote.h"

/* flamegraph.html, which draws the data that follows it. */
static const unsigned char page[] = {
#include "export/flamegraph_page.h"
};

struct function {
	uint32_t name;
	uint32_t object;
};

/* Equal strings are nearly always one pointer, which is quicker to look up than their text. */
struct known_function {
	struct function_key {
		const char *name;
		const char *object;
	} key;
	uint32_t function;
};

struct box {
	struct box_key {
		uint32_t parent;
		uint32_t function;
	} key;
	uint64_t self;
	uint64_t self_before;
};

struct drawing {
	struct names strings;
	struct table known;
	struct table functions;
	struct table boxes;
};

static void drawing_release(struct drawing *drawing)
{
	names_release(&drawing->strings);
	table_release(&drawing->known);
	table_release(&drawing->functions);
	table_release(&drawing->boxes);
}

static struct error *find_function(struct drawing *drawing, const struct flame_node *node,
				   uint32_t *out)
{
	struct function_key key = { node->name, node->object ?: "" };
	struct function function;
	uint32_t id;
	bool is_new;

	TRY(table_intern(&drawing->known, &key, &id, &is_new));

	struct known_function *known = table_row(&drawing->known, id);

	if (is_new) {
		TRY(names_intern(&drawing->strings, key.name, &function.name));
		TRY(names_intern(&drawing->strings, key.object, &function.object));
		TRY(table_intern(&drawing->functions, &function, &known->function, NULL));
	}
	*out = known->function;
	return NULL;
}

static struct error *merge_nodes(struct drawing *drawing, const struct flame_graph *graph)
{
	AUTO_FREE uint32_t *box_of = NULL;

	TRY_ALLOC(box_of = calloc(graph->node_count + 1, sizeof(*box_of)));
	for (size_t i = 0; i < graph->node_count; i++) {
		const struct flame_node *node = &graph->nodes[i];
		struct box_key key = { node->parent < i ? box_of[node->parent] : FLAME_NO_PARENT };

		TRY(find_function(drawing, node, &key.function));
		TRY(table_intern(&drawing->boxes, &key, &box_of[i], NULL));

		struct box *box = table_row(&drawing->boxes, box_of[i]);

		box->self += node->self;
		box->self_before += node->self_before;
	}
	return NULL;
}

static struct error *write_functions(const struct drawing *drawing, FILE *stream)
{
	fputs(",\n\"strings\":", stream);
	TRY(quote_json_write_list(stream, &drawing->strings));
	fputs(",\n\"functions\":[", stream);
	for (size_t i = 0; i < drawing->functions.count; i++) {
		const struct function *function = table_row(&drawing->functions, i);

		fprintf(stream, "%s%u,%u", i ? "," : "", function->name, function->object);
	}
	fputs("]", stream);
	return NULL;
}

/* Each box is the distance back to its parent (0: none), its function and its weights. */
static void write_boxes(const struct table *boxes, bool is_differential, FILE *stream)
{
	fputs(",\n\"boxes\":[", stream);
	for (uint32_t i = 0; i < boxes->count; i++) {
		const struct box *box = table_row(boxes, i);

		fprintf(stream, "%s%u,%u,%" PRIu64, i ? "," : "",
			box->key.parent == FLAME_NO_PARENT ? 0 : i - box->key.parent,
			box->key.function, box->self);
		if (is_differential)
			fprintf(stream, ",%" PRIu64, box->self_before);
	}
	fputs("]", stream);
}

struct error *flamegraph_write(const struct flame_graph *graph, FILE *stream)
{
	SCOPED(drawing)
	drawing = {
		.strings = names_empty(),
		.known = TABLE_OF(struct function_key, struct known_function),
		.functions = TABLE_OF(struct function, struct function),
		.boxes = TABLE_OF(struct box_key, struct box),
	};

	TRY(merge_nodes(&drawing, graph));
	fwrite(page, 1, sizeof(page), stream);
	fprintf(stream,
		"<script type=\"application/json\" id=\"profile\">\n{\"differential\":%s,\"title\":",
		graph->is_differential ? "true" : "false");
	TRY(quote_json_write(stream, graph->title));
	fputs(",\"subtitle\":", stream);
	TRY(quote_json_write(stream, graph->subtitle ?: ""));
	fputs(",\"unit\":", stream);
	TRY(quote_json_write(stream, graph->unit));
	TRY(write_functions(&drawing, stream));
	write_boxes(&drawing.boxes, graph->is_differential, stream);
	fputs("}\n</script>\n", stream);
	return NULL;
}
