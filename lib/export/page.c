/*
 * The bulk of the profile is columns of LEB128 numbers, in gzip, in base64:
 *   by function: its object plus one, or 0
 *   by node: the distance back to its parent; its function; the distance back to its `charged`
 *   by series: its thread, its event and its number of rows, interleaved
 *   by row: the slices since the series' previous row; its node; its samples; and its amount plus
 *   one, or 0 if that is the previous row's
 */
#include "export/page.h"

#include <fnmatch.h>

#include "base/text.h"
#include "export/gzip.h"

static const unsigned char page_bytes[] = {
#include "export/page_bytes.h"
};

struct error *page_init(struct page *page)
{
	uint32_t root;

	*page = (struct page){ .samples = page_samples_empty() };
	return page_add_node(page, UINT32_MAX, 0, &root);
}

void page_release(struct page *page)
{
	names_release(&page->names);
	names_release(&page->paths);
	free(page->object_kinds.items);
	TABLE_RELEASE(&page->functions);
	TABLE_RELEASE(&page->nodes);
	page_samples_release(&page->samples);
}

static const char *kind_name(enum log_object_kind kind, const char *path)
{
	if (kind == LOG_OBJECT_KERNEL || kind == LOG_OBJECT_MODULE)
		return "kernel";
	if (kind == LOG_OBJECT_JIT || kind == LOG_OBJECT_MANAGED)
		return "JIT";
	if (kind == LOG_OBJECT_UNKNOWN)
		return "unknown";
	return kind != LOG_OBJECT_FILE || fnmatch("*.so?(.*)", basename(path), FNM_EXTMATCH) == 0
		       ? "library"
		       : "program";
}

struct error *page_add_function(struct page *page, const char *name, const char *path,
				enum log_object_kind kind, uint32_t *id)
{
	struct page_function_key key = { 0 };
	struct page_function *function;

	TRY(names_intern(&page->names, name, &key.name));
	if (*path) {
		TRY(names_intern(&page->paths, path, &key.object));
		if (key.object++ == page->object_kinds.count)
			TRY(ARRAY_PUSH(&page->object_kinds, kind_name(kind, path)));
	}
	TRY(TABLE_INTERN(&page->functions, key, &function, NULL));
	*id = function - page->functions.items;
	return NULL;
}

struct error *page_add_node(struct page *page, uint32_t parent, uint32_t function, uint32_t *id)
{
	struct page_node_key key = { parent, function };
	struct page_node *node;

	TRY(TABLE_INTERN(&page->nodes, key, &node, NULL));
	*id = node - page->nodes.items;
	return NULL;
}

static void put_nodes(const struct page *page, struct buffer *columns)
{
	const struct page_node *nodes = page->nodes.items;

	ARRAY_EACH(function, &page->functions)
		buffer_uleb(columns, function->key.object);
	for (uint32_t id = 0; id < page->nodes.count; id++)
		buffer_uleb(columns, id == PAGE_ROOT ? 0 : id - nodes[id].key.parent);
	ARRAY_EACH(node, &page->nodes)
		buffer_uleb(columns, node->key.function);
	for (uint32_t id = 0; id < page->nodes.count; id++)
		buffer_uleb(columns, nodes[id].charged ? id - nodes[id].charged : 0);
}

static struct error *put_samples(struct page_samples *samples, struct buffer *columns)
{
	AUTO_FREE uint32_t *order = NULL;
	SCOPED(buffer) nodes = { 0 }, counts = { 0 }, amounts = { 0 };

	TRY(page_samples_sort(samples, &order));
	ARRAY_EACH(series, &samples->series) {
		buffer_uleb(columns, series->key.thread);
		buffer_uleb(columns, series->key.event);
		buffer_uleb(columns, series->row_count);
	}

	const uint32_t *next = order;

	ARRAY_EACH(series, &samples->series) {
		uint64_t time_us = 0, amount = 0;

		for (uint32_t i = 0; i < series->row_count; i++) {
			const struct page_row *row = &samples->rows.items[*next++];

			buffer_uleb(columns, (row->key.time_us - time_us) / samples->slice_us);
			buffer_uleb(&nodes, row->key.stack);
			buffer_uleb(&counts, row->weight.samples);
			buffer_uleb(&amounts,
				    row->weight.amount == amount ? 0 : row->weight.amount + 1);
			time_us = row->key.time_us;
			amount = row->weight.amount;
		}
	}
	TRY(buffer_check(&nodes) ?: buffer_check(&counts) ?: buffer_check(&amounts));
	if (samples->rows.count) {
		buffer_append(columns, nodes.bytes, nodes.size);
		buffer_append(columns, counts.bytes, counts.size);
		buffer_append(columns, amounts.bytes, amounts.size);
	}
	return NULL;
}

static json_t *base64_of(const struct buffer *data)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	AUTO_FREE char *text = malloc(data->size / 3 * 4 + 4);
	size_t length = 0;

	for (size_t at = 0; text && at < data->size; at += 3) {
		size_t count = MIN(data->size - at, 3);
		uint32_t bits = 0;

		for (size_t i = 0; i < count; i++)
			bits |= (uint32_t)data->bytes[at + i] << (16 - 8 * i);
		/* atob needs no padding. */
		for (size_t i = 0; i <= count; i++)
			text[length++] = digits[bits >> (18 - 6 * i) & 63];
	}
	return json_stringn_nocheck(text, length);
}

struct error *page_write(struct page *page, json_t *description, FILE *stream)
{
	struct json_stream json = { stream, .is_compact = true, .is_in_html = true };
	json_auto_t *owned = description;
	SCOPED(buffer) columns = { 0 }, packed = { 0 };

	TRY_ALLOC(owned);
	put_nodes(page, &columns);
	TRY(put_samples(&page->samples, &columns));
	TRY(gzip_compress(&columns, &packed));

	fwrite(page_bytes, 1, sizeof(page_bytes), stream);
	fputs("<script type=\"application/json\" id=\"profile\">\n", stream);
	json_stream_object(&json, NULL);
	json_stream_members(&json, json_incref(owned));
	json_stream_unsigned(&json, "resolution", page->samples.slice_us);
	json_stream_unsigned(&json, "nodeCount", page->nodes.count);
	json_stream_unsigned(&json, "seriesCount", page->samples.series.count);
	json_stream_array(&json, "objects");
	for (uint32_t id = 0; id < page->object_kinds.count; id++)
		json_stream_value(&json, NULL,
				  json_pack("{soss}", "path",
					    json_printable(names_text(&page->paths, id)), "kind",
					    page->object_kinds.items[id]));
	json_stream_close(&json);
	json_stream_array(&json, "names");
	ARRAY_EACH(function, &page->functions)
		json_stream_value(&json, NULL,
				  json_printable(names_text(&page->names, function->key.name)));
	json_stream_close(&json);
	json_stream_value(&json, "columns", base64_of(&packed));
	json_stream_close(&json);
	TRY(json_stream_finish(&json));
	fputs("</script>\n", stream);
	return NULL;
}
