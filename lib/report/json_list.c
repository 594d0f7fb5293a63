#include "report/json_list.h"

static struct error *write_members(const json_t *object, FILE *out)
{
	AUTO_FREE char *text = NULL;

	TRY_ALLOC(text = json_dumps(object,
				    JSON_EMBED | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12)));
	fputc('{', out);
	fputs(text, out);
	return NULL;
}

struct error *json_list_open(struct json_list *list, const json_t *head, const char *key, FILE *out)
{
	*list = (struct json_list){ .out = out };
	TRY(write_members(head, out));
	fprintf(out, ", \"%s\": [", key);
	return NULL;
}

struct error *json_list_add(struct json_list *list, const json_t *item)
{
	if (list->has_items)
		fputs(", ", list->out);
	list->has_items = true;
	TRY(write_members(item, list->out));
	fputc('}', list->out);
	return NULL;
}

void json_list_close(struct json_list *list)
{
	fputs("]}\n", list->out);
}
