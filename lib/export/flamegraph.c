#include "export/flamegraph.h"

#include <fnmatch.h>

#include "export/page.h"

/* The page takes the two sides as two events. */
enum {
	EVENT_AFTER,
	EVENT_BEFORE,
};

static enum log_object_kind kind_of_path(const char *path)
{
	return fnmatch("@(\\[kernel*|*.ko?(.*))", path, FNM_EXTMATCH) == 0 ? LOG_OBJECT_KERNEL
									   : LOG_OBJECT_FILE;
}

static struct error *add_weight(struct page *page, uint32_t node, uint32_t event, uint64_t amount)
{
	struct log_sample sample = { .period = amount, .event = event, .stack = node };

	return amount ? page_samples_add(&page->samples, &sample) : NULL;
}

static struct error *add_boxes(struct page *page, const struct flame_graph *graph)
{
	AUTO_FREE uint32_t *node_of = NULL;

	TRY_ALLOC(node_of = calloc(graph->node_count + 1, sizeof(*node_of)));
	for (size_t i = 0; i < graph->node_count; i++) {
		const struct flame_node *box = &graph->nodes[i];
		const char *path = box->object ?: "";
		uint32_t function;

		TRY(page_add_function(page, box->name, path, kind_of_path(path), &function));
		TRY(page_add_node(page, box->parent < i ? node_of[box->parent] : PAGE_ROOT,
				  function, &node_of[i]));
		TRY(add_weight(page, node_of[i], EVENT_AFTER, box->self));
		TRY(add_weight(page, node_of[i], EVENT_BEFORE, box->self_before));
	}
	return NULL;
}

static json_t *describe_event(const char *name)
{
	return json_pack("{sssssbsi}", "name", name, "state", "running", "isTime", false,
			 "frequency", 0);
}

static json_t *describe_side(const struct flame_graph *graph, const char *name, int event)
{
	return json_pack("{sssos[i]s[]}", "name", name, "unit", json_printable(graph->unit),
			 "events", event, "facts");
}

struct error *flamegraph_write(const struct flame_graph *graph, FILE *stream)
{
	SCOPED(page) page = { 0 };

	TRY(page_init(&page));
	TRY(add_boxes(&page, graph));
	return page_write(&page,
			  json_pack("{sososo sbsbsi s[oo]s[oo] s[]s[]s[]}", "title",
				    json_printable(graph->title), "subtitle",
				    json_printable(graph->subtitle ?: ""), "notes",
				    page_notes_list(graph->notes), "isDifferential", true,
				    "weighsSamples", false, "firstChoice", EVENT_AFTER, "events",
				    describe_event("after"), describe_event("before"), "choices",
				    describe_side(graph, "after", EVENT_AFTER),
				    describe_side(graph, "before", EVENT_BEFORE), "recordingStarts",
				    "threads", "commands"),
			  stream);
}
