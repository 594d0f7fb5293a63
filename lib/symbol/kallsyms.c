#include "symbol/kallsyms.h"

#include "base/array.h"
#include "base/names.h"
#include "base/text.h"
#include "symbol/line_reader.h"

enum {
	/* The list has no sizes. The last function of a module or a BPF program gets this one. */
	LAST_FUNCTION_BYTES = 4096,
	LARGEST_FUNCTION_BYTES = 1 << 20,
	MOST_ALIASES = 64,
	HIDDEN_AFTER_LINES = 16
};

struct kallsyms_entry {
	uint64_t address;
	const char *name; /* NULL for data, which only ends the function before it */
	uint32_t module;
	enum elf_binding binding;
};

struct kallsyms {
	ARRAY(struct kallsyms_entry) entries;
	struct arena names;
	struct names modules; /* the first is "" */
	ARRAY(uint64_t) module_starts;
	unsigned hidden_lines;
	bool is_unordered;
	bool has_ended;
	struct line_reader lines;
};

struct error *kallsyms_create(int fd, struct kallsyms **out)
{
	AUTO_CLOSE int owned = fd;
	AUTO(kallsyms) *list = NULL;
	uint32_t id;

	TRY_ALLOC(list = calloc(1, sizeof(*list)));
	list->lines.fd = take_fd(&owned);
	list->lines.is_complete = true;
	TRY(names_intern(&list->modules, "", &id));
	*out = TAKE(list);
	return NULL;
}

void kallsyms_destroy(struct kallsyms *list)
{
	if (!list)
		return;
	close(list->lines.fd);
	free(list->entries.items);
	free(list->module_starts.items);
	arena_release(&list->names);
	names_release(&list->modules);
	free(list);
}

/* The padding before each function, and Arm's mapping symbols. */
static bool is_filler(const char *name)
{
	return !*name || *name == '$' || text_starts_with(name, "__pfx_") ||
	       text_starts_with(name, "__cfi_");
}

static bool ends_with(const char *name, size_t length, const char *suffix)
{
	return length >= strlen(suffix) &&
	       memcmp(name + length - strlen(suffix), suffix, strlen(suffix)) == 0;
}

static enum elf_binding binding_of(char type, const char *name, size_t length)
{
	if (*name == '_' && (ends_with(name, length, "text") || ends_with(name, length, "_start") ||
			     ends_with(name, length, "text_end")))
		return ELF_LABEL;
	return type == 'T' ? ELF_GLOBAL : type == 't' ? ELF_LOCAL : ELF_WEAK;
}

static struct error *add_module(struct kallsyms *list, char *name, uint64_t code, uint32_t *id)
{
	*strchrnul(name, ']') = 0;
	TRY(names_intern(&list->modules, name, id));
	if (*id >= list->module_starts.count)
		TRY(ARRAY_RESIZE(&list->module_starts, *id + 1));

	uint64_t *start = &list->module_starts.items[*id];

	if (code && (!*start || code < *start))
		*start = code;
	return NULL;
}

static struct error *add_line(struct kallsyms *list, char *line)
{
	struct kallsyms_entry entry = { 0 };

	if (!line_take_hex(&line, &entry.address) || !line[0] ||
	    (line[1] != ' ' && line[1] != '\t'))
		return NULL;

	char type = line[0];
	bool is_code = (type | 0x20) == 't' || (type | 0x20) == 'w';
	char *name = line + 2;

	while (*name == ' ' || *name == '\t')
		name++;
	list->hidden_lines += is_code && !entry.address;
	/*
	 * Half of all lines are __pfx_ padding. Only a module's matter, as they may be its start.
	 */
	if (!entry.address || (is_filler(name) && !strchr(name, '[')))
		return NULL;

	size_t length = strcspn(name, " \t");
	char *module = name[length] ? strchr(name + length, '[') : NULL;

	if (module)
		TRY(add_module(list, module + 1, is_code ? entry.address : 0, &entry.module));
	if (is_filler(name))
		return NULL;
	if (is_code)
		TRY_ALLOC(entry.name = arena_text(&list->names, name, length));
	entry.binding = binding_of(type, name, length);
	list->is_unordered |=
		module || (list->entries.count &&
			   list->entries.items[list->entries.count - 1].address > entry.address);
	return ARRAY_PUSH(&list->entries, entry);
}

static bool has_passed(const struct kallsyms *list, uint64_t address)
{
	return !list->is_unordered && list->entries.count &&
	       list->entries.items[list->entries.count - 1].address > address;
}

static struct error *read_line(struct kallsyms *list)
{
	char *line;

	TRY(line_reader_next(&list->lines, &line));
	if (line)
		TRY(add_line(list, line));
	/* To a reader without the privilege, every address is 0. */
	list->has_ended =
		!line || (list->hidden_lines > HIDDEN_AFTER_LINES && !list->entries.count);
	if (!list->has_ended)
		return NULL;
	return array_sort_by_key(list->entries.items, list->entries.count,
				 sizeof(struct kallsyms_entry));
}

struct error *kallsyms_read_past(struct kallsyms *list, uint64_t address)
{
	while (!list->has_ended && !has_passed(list, address))
		TRY(read_line(list));
	return NULL;
}

bool kallsyms_is_empty(const struct kallsyms *list)
{
	return !list->entries.count;
}

struct error *kallsyms_find_anchor(struct kallsyms *list, const char *name, uint64_t *address)
{
	*address = 0;
	for (size_t i = 0; !*address; i++) {
		while (i == list->entries.count && !list->has_ended)
			TRY(read_line(list));
		if (i == list->entries.count)
			break;

		const struct kallsyms_entry *entry = &list->entries.items[i];

		if (entry->name && !entry->module && strcmp(entry->name, name) == 0)
			*address = entry->address;
	}
	return NULL;
}

uint64_t kallsyms_module_start(const struct kallsyms *list, const char *module)
{
	for (size_t id = 1; id < list->module_starts.count; id++)
		if (strcmp(names_text(&list->modules, id), module) == 0)
			return list->module_starts.items[id];
	return 0;
}

static uint64_t size_before(const struct kallsyms *list, const struct kallsyms_entry *entry,
			    size_t next)
{
	if (next == list->entries.count)
		return LAST_FUNCTION_BYTES;

	const struct kallsyms_entry *following = &list->entries.items[next];
	uint64_t gap = following->address - entry->address;

	return following->module == entry->module && gap <= LARGEST_FUNCTION_BYTES
		       ? gap
		       : MIN(gap, LAST_FUNCTION_BYTES);
}

bool kallsyms_find(const struct kallsyms *list, uint64_t address, struct elf_symbol *out,
		   const char **module)
{
	const struct kallsyms_entry *entries = list->entries.items;
	size_t next = array_count_up_to(entries, list->entries.count, sizeof(*entries), address);
	const struct kallsyms_entry *best = NULL;

	for (size_t back = 1; back <= MIN(next, MOST_ALIASES); back++) {
		const struct kallsyms_entry *entry = &entries[next - back];

		if (entry->address != entries[next - 1].address)
			break;
		if (entry->name && (!best || elf_alias_is_better(entry->name, entry->binding,
								 best->name, best->binding)))
			best = entry;
	}
	if (!best || !strcmp(best->name, "_etext") || !strcmp(best->name, "_einittext"))
		return false;
	*out = (struct elf_symbol){ best->address, size_before(list, best, next), best->name };
	*module = names_text(&list->modules, best->module);
	return address - out->address < out->size;
}
