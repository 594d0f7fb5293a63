#include "runtime/hotspot/methods.h"

enum {
	LARGEST_HEADER_BYTES = 128,
	LONGEST_SYMBOL = 1024,
	LARGEST_LINE_TABLE_BYTES = 256 << 10,
	METHOD_CACHE_BYTES = 16 << 20,
	HAS_LINE_TABLE = 1,
	WIDE_LINE_ENTRY = 0xff,
};

struct method_names {
	char holder[LONGEST_SYMBOL];
	char name[LONGEST_SYMBOL];
	char file[LONGEST_SYMBOL];
};

void hotspot_methods_release(struct hotspot_methods *methods)
{
	ARRAY_EACH(method, &methods->known)
		free(method->lines);
	TABLE_RELEASE(&methods->known);
	methods->size_bytes = 0;
}

static bool read_header(struct target_memory *memory, uint64_t address, uint64_t size,
			uint8_t bytes[LARGEST_HEADER_BYTES], struct cursor *out)
{
	*out = cursor_over(bytes, size);
	return address % STACK_WORD_BYTES == 0 && size <= LARGEST_HEADER_BYTES &&
	       memory_read(memory, address, bytes, size);
}

/* One that is too long is cut. */
static bool read_symbol(struct target_memory *memory, const struct hotspot_fields *at,
			uint64_t holder, char text[LONGEST_SYMBOL])
{
	uint64_t symbol = memory_u64(memory, holder);
	uint16_t length;

	text[0] = 0;
	if (!memory_read(memory, symbol + at->symbol_length, &length, sizeof(length)) || !length)
		return false;
	length = MIN(length, LONGEST_SYMBOL - 1);
	text[length] = 0;
	/* The VM's form of UTF-8 has no zero bytes. */
	return memory_read(memory, symbol + at->symbol_body, text, length) &&
	       strlen(text) == length;
}

static bool read_names(struct target_memory *memory, const struct hotspot_fields *at,
		       struct cursor constant, struct method_names *out)
{
	uint64_t address = hotspot_field(constant, at->const_pool, 8);
	uint64_t entries = address + at->pool_bytes;
	uint8_t bytes[LARGEST_HEADER_BYTES];
	struct cursor pool;

	if (!read_header(memory, address, at->pool_bytes, bytes, &pool))
		return false;

	uint64_t length = hotspot_field(pool, at->pool_length, 4);
	uint64_t name = hotspot_field(constant, at->const_name_index, 2);
	uint64_t file = hotspot_field(pool, at->pool_file_index, 2);

	out->file[0] = 0;
	return name && name < length && file < length &&
	       read_symbol(memory, at, entries + name * sizeof(uint64_t), out->name) &&
	       read_symbol(memory, at, hotspot_field(pool, at->pool_holder, 8) + at->class_name,
			   out->holder) &&
	       (!file || read_symbol(memory, at, entries + file * sizeof(uint64_t), out->file));
}

/* java.util.HashMap.get, in java/util/HashMap.java. */
static struct error *name_method(struct runtime_process *process, struct method_names *names,
				 struct managed_function *out)
{
	char name[2 * LONGEST_SYMBOL], file[2 * LONGEST_SYMBOL] = "";
	/*
	 * A hidden class, such as a lambda's, ends in its address, which differs from run to run.
	 */
	char *address = strstr(names->holder, "+0x");

	/* So does the number that JDK 17 gives to a lambda's. */
	char *lambda = address ? strstr(names->holder, "$$Lambda$") : NULL;

	if (address)
		*address = 0;
	if (lambda)
		lambda[strlen("$$Lambda")] = 0;

	const char *slash = strrchr(names->holder, '/');

	if (names->file[0])
		snprintf(file, sizeof(file), "%.*s%s", slash ? (int)(slash + 1 - names->holder) : 0,
			 names->holder, names->file);
	for (char *at = names->holder; (at = strchr(at, '/'));)
		*at = '.';
	snprintf(name, sizeof(name), "%s.%s", names->holder, names->name);
	return runtime_function(process, name, file, out);
}

/* The table follows the bytecodes, and other tables follow it, so too much may be copied. */
static struct error *read_lines(struct target_memory *memory, const struct hotspot_layout *layout,
				struct cursor constant, struct hotspot_method *method)
{
	const struct hotspot_fields *at = &layout->at;
	uint64_t flags = hotspot_field(constant, at->const_flags ?: at->const_short_flags, 2);
	uint64_t size = hotspot_field(constant, at->const_words, 4) * sizeof(uint64_t) -
			at->const_bytes - method->bytecode_bytes;

	if (!(flags & HAS_LINE_TABLE) || !size || size > LARGEST_LINE_TABLE_BYTES)
		return NULL;
	TRY_ALLOC(method->lines = malloc(size));
	if (memory_read(memory, method->bytecodes + method->bytecode_bytes, method->lines, size))
		method->line_bytes = size;
	return NULL;
}

static bool holds(const struct hotspot_method *method, uint64_t bytecode)
{
	return bytecode == ANY_BYTECODE || hotspot_method_holds(method, bytecode);
}

static bool is_same_method(const struct hotspot_method *a, const struct hotspot_method *b)
{
	return a->function.file == b->function.file && a->function.index == b->function.index;
}

static struct error *keep_method(struct hotspot_methods *methods, struct cursor constant,
				 const struct hotspot_method *fresh,
				 const struct hotspot_method **out)
{
	struct hotspot_method *method;
	bool is_new;

	if (methods->size_bytes > METHOD_CACHE_BYTES)
		hotspot_methods_release(methods);
	TRY(TABLE_INTERN(&methods->known, fresh->key, &method, &is_new));
	free(method->lines);
	*method = *fresh;
	TRY(read_lines(&methods->process->memory, methods->epochs->layout, constant, method));
	methods->size_bytes += sizeof(*method) + method->line_bytes;
	*out = method;
	return NULL;
}

struct error *hotspot_method_find(struct hotspot_methods *methods, uint64_t address,
				  uint64_t bytecode, enum method_finding *finding,
				  const struct hotspot_method **out)
{
	const struct hotspot_epochs *epochs = methods->epochs;
	const struct hotspot_fields *at = &epochs->layout->at;
	struct target_memory *memory = &methods->process->memory;
	const struct hotspot_method *known = TABLE_FIND(&methods->known, address);
	struct hotspot_method fresh = { address, epochs->before.classes };
	uint8_t bytes[LARGEST_HEADER_BYTES];
	struct hotspot_reading now;
	struct method_names names;
	struct cursor constant;

	*out = known;
	*finding = METHOD_FOUND;
	if (known && known->epoch == epochs->after.classes && holds(known, bytecode))
		return NULL;
	*finding = METHOD_ABSENT;

	uint64_t constant_address = memory_u64(memory, address + at->method_const);

	if (!read_header(memory, constant_address, at->const_bytes, bytes, &constant))
		return NULL;
	fresh.bytecodes = constant_address + at->const_bytes;
	fresh.bytecode_bytes = hotspot_field(constant, at->const_code_size, 2);
	if (!holds(&fresh, bytecode) || !read_names(memory, at, constant, &names) ||
	    !hotspot_epochs_read(epochs, &now))
		return NULL;
	*finding = METHOD_IN_DOUBT;
	if (now.classes != fresh.epoch && !known)
		return NULL;
	TRY(name_method(methods->process, &names, &fresh.function));
	if (now.classes != fresh.epoch && !is_same_method(known, &fresh))
		return NULL;
	*finding = METHOD_FOUND;
	return keep_method(methods, constant, &fresh, out);
}

static uint32_t read_difference(const struct hotspot_layout *layout, struct cursor *in)
{
	uint32_t zigzag = hotspot_read_number(layout, in);

	return zigzag >> 1 ^ -(zigzag & 1);
}

struct managed_place hotspot_method_place(const struct hotspot_methods *methods,
					  const struct hotspot_method *method, uint32_t index)
{
	const struct hotspot_layout *layout = methods->epochs->layout;
	struct cursor in = cursor_over(method->lines, method->line_bytes);
	struct managed_place place = { method->function };
	uint32_t start = 0, line = 0, best_start = 0;

	/* The entries are in no order. */
	for (uint8_t byte; (byte = cursor_u8(&in));) {
		start += byte == WIDE_LINE_ENTRY ? read_difference(layout, &in) : byte >> 3;
		line += byte == WIDE_LINE_ENTRY ? read_difference(layout, &in) : byte & 7;
		if (in.failed || start > index || start < best_start)
			continue;
		best_start = start;
		place.line = line <= UINT16_MAX ? line : 0;
		if (start == index)
			break;
	}
	return place;
}
