/* `report --function`: the functions that match, their direct callers and their direct callees. */
#include "report/format.h"

struct neighbor_list {
	const struct flat *flat;
	const char *title; /* of its column of names */
	const char *key;
	bool has_self;
};

static void write_list(const struct report *report, const struct neighbor_list *list,
		       size_t object_width)
{
	const struct selection *selection = &report->analysis->selection;
	int amount_width = cell_amount_width(report->whole.amount, selection->unit);
	struct text_line line = report_line(report);

	line_print(&line, "%7s  %7s  %*s  ", "Total", list->has_self ? "Self" : "", amount_width,
		   cell_amount_title(selection));
	line_cell(&line, "Object", object_width);
	line_print(&line, "%s", list->title);
	line_end(&line);
	ARRAY_EACH(row, list->flat) {
		const struct label *label = labels_get(report->labels, row->label);

		if (row->total.amount < report->least)
			break;
		line_print(&line, "%6.2f%%  ", report_share(report, row->total));
		if (list->has_self)
			line_print(&line, "%6.2f%%  ", report_share(report, row->self));
		else
			line_print(&line, "%7s  ", "");
		line_print(&line, "%*s  ", amount_width,
			   cell_amount(row->total.amount, selection->unit).text);
		line_cell(&line, label->object, object_width);
		line_name(&line, label->name, 0);
		if (label->file || label->kind == BY_ADDRESS)
			line_remark(&line, label->function, 0);
		line_end(&line);
	}
}

static void write_text(const struct report *report, const struct neighbor_list *lists, size_t count)
{
	struct text_line line = report_line(report);
	size_t object_width = strlen("Object");

	for (size_t i = 0; i < count; i++)
		ARRAY_EACH(row, lists[i].flat)
			object_width = line_widen(&line, object_width,
						  labels_get(report->labels, row->label)->object);
	report_write_overview(report);
	for (size_t i = 0; i < count; i++) {
		if (!lists[i].flat->count)
			continue;
		if (i)
			line_end(&line);
		write_list(report, &lists[i], object_width);
	}
}

static struct error *write_json(const struct report *report, const struct neighbor_list *lists,
				size_t count)
{
	struct json_stream json;

	TRY(report_start_json(report, &json));
	for (const struct neighbor_list *list = lists; list < lists + count; list++) {
		json_stream_array(&json, list->key);
		ARRAY_EACH(row, list->flat) {
			json_t *item;

			if (row->total.amount < report->least)
				break;
			TRY(report_row_json(report, row->label, row->self, row->total, &item));
			json_stream_value(&json, NULL, item);
		}
		json_stream_close(&json);
	}
	return report_finish_json(&json);
}

struct error *report_neighbors(const struct report *report)
{
	const struct analysis *analysis = report->analysis;
	SCOPED(neighbors) neighbors = { 0 };
	const struct neighbor_list lists[] = {
		{ &neighbors.matches, cell_titles[report->options->by], "rows", true },
		{ &neighbors.callers, "Callers", "callers", false },
		{ &neighbors.callees, "Callees", "callees", true },
	};

	TRY(neighbors_of_profile(&neighbors, &analysis->profile, &analysis->selection,
				 report->labels, report->options->function));
	if (!neighbors.matches.count)
		return stack_filter_no_match(report->labels, "--function",
					     report->options->function);
	if (report->options->is_json)
		return write_json(report, lists, COUNT_OF(lists));
	write_text(report, lists, COUNT_OF(lists));
	return NULL;
}
