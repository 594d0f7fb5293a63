/* A line of JSON that ends in a long list, written an item at a time so that it is never held. */
#pragma once

#include "base/json.h"

struct json_list {
	FILE *out;
	bool has_items;
};

/* Writes the members of head, which has at least one, and opens the list `key` after them. */
MUST_CHECK struct error *json_list_open(struct json_list *list, const json_t *head, const char *key,
					FILE *out);
MUST_CHECK struct error *json_list_add(struct json_list *list, const json_t *item);
void json_list_close(struct json_list *list);
