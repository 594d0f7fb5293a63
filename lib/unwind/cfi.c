#include "unwind/cfi.h"

#include "base/array.h"
#include "base/table.h"
#include "unwind/cfi_entries.h"
#include "unwind/dwarf_codes.h"
#include "unwind/exidx.h"
#include "unwind/rule_set.h"

enum {
	HEADER_VERSION = 1,
	LONGEST_HEADER_BYTES = 20,
	TABLE_ENCODING = DW_EH_PE_datarel | DW_EH_PE_sdata4, /* what every linker writes */
	TABLE_ROW_BYTES = 8,
	MOST_CACHED_ADDRESSES = 1 << 16,
};

struct index_row {
	uint64_t start;
	uint64_t offset; /* of the entry */
};

/* A section, and its entries by address where no linker has listed them. */
struct indexed_section {
	struct frame_section section;
	bool is_indexed;
	ARRAY(struct index_row) index;
};

struct cached_rule {
	uint64_t key; /* the address */
	const struct unwind_rule *rule;
};

struct cfi {
	struct elf_file *file; /* until .debug_frame has been read from it */
	struct elf_span header;
	uint64_t table_offset;
	uint64_t table_rows;
	struct indexed_section eh_frame;
	struct indexed_section debug_frame;
	struct arm_exidx exidx;

	bool has_tried_debug_file;

	TABLE(struct cached_rule) addresses;
	struct rule_set rules;
};

/* Returns the address of .eh_frame, or 0. */
static uint64_t read_header(struct cfi *cfi)
{
	struct cursor in =
		elf_span_cursor(&cfi->header, 0, MIN(cfi->header.size, LONGEST_HEADER_BYTES));
	uint8_t version = cursor_u8(&in);
	uint8_t address_encoding = cursor_u8(&in);
	uint8_t count_encoding = cursor_u8(&in);
	uint8_t table_encoding = cursor_u8(&in);
	uint64_t address = encoded_read(&in, address_encoding, &cfi->header);

	if (version != HEADER_VERSION || in.failed)
		return 0;

	uint64_t rows = encoded_read(&in, count_encoding, &cfi->header);

	if (!in.failed && table_encoding == TABLE_ENCODING) {
		cfi->table_offset = in.at - cfi->header.bytes;
		cfi->table_rows =
			MIN(rows, (cfi->header.size - cfi->table_offset) / TABLE_ROW_BYTES);
	}
	return address;
}

struct error *cfi_from_spans(struct elf_span eh_frame_header, struct elf_span eh_frame,
			     struct elf_span debug_frame, struct cfi **out)
{
	TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct cfi){
		.header = eh_frame_header,
		.eh_frame.section = { eh_frame, false },
		.debug_frame.section = { debug_frame, true },
	};
	read_header(*out);
	return NULL;
}

struct error *cfi_create(struct elf_file *file, struct cfi **out)
{
	AUTO(cfi) *cfi = NULL;
	struct elf_span none = { 0 };

	TRY(cfi_from_spans(none, none, none, &cfi));
	cfi->file = file;
	TRY(elf_eh_frame_header(file, &cfi->header));
	TRY(elf_eh_frame(file, read_header(cfi), &cfi->eh_frame.section.span));
	TRY(elf_arm_exidx(file, &cfi->exidx));
	*out = TAKE(cfi);
	return NULL;
}

void cfi_destroy(struct cfi *cfi)
{
	if (!cfi)
		return;
	elf_span_release(&cfi->header);
	elf_span_release(&cfi->eh_frame.section.span);
	elf_span_release(&cfi->exidx.segment);
	free(cfi->eh_frame.index.items);
	free(cfi->debug_frame.index.items);
	TABLE_RELEASE(&cfi->addresses);
	rule_set_release(&cfi->rules);
	free(cfi);
}

static uint64_t table_value(const struct cfi *cfi, uint64_t row, size_t offset)
{
	struct cursor in = elf_span_cursor(&cfi->header,
					   cfi->table_offset + row * TABLE_ROW_BYTES + offset, 4);

	return cfi->header.address + (uint64_t)(int32_t)cursor_u32(&in);
}

static uint64_t count_table_rows_up_to(const struct cfi *cfi, uint64_t address)
{
	uint64_t low = 0;

	for (uint64_t high = cfi->table_rows; low < high;) {
		uint64_t middle = low + (high - low) / 2;

		if (table_value(cfi, middle, 0) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static uint64_t table_entry_offset(const struct cfi *cfi, uint64_t row)
{
	return table_value(cfi, row, 4) - cfi->eh_frame.section.span.address;
}

/* The offset of the last entry that starts by address, or UINT64_MAX. */
static uint64_t search_table(const struct cfi *cfi, uint64_t address)
{
	uint64_t count = count_table_rows_up_to(cfi, address);

	return count ? table_entry_offset(cfi, count - 1) : UINT64_MAX;
}

static struct error *build_index(struct indexed_section *indexed)
{
	struct frame_entry entry;
	enum entry_kind kind;

	indexed->is_indexed = true;
	for (uint64_t offset = 0, next = 0;
	     (kind = frame_entry_read(&indexed->section, &next, &entry)) != ENTRY_END;
	     offset = next)
		/* A linker leaves the entries of functions that it dropped at address 0. */
		if (kind == ENTRY_FUNCTION && entry.start && entry.size)
			TRY(ARRAY_PUSH(&indexed->index, (struct index_row){ entry.start, offset }));
	return array_sort_by_key(indexed->index.items, indexed->index.count,
				 sizeof(struct index_row));
}

static struct error *search_index(struct indexed_section *indexed, uint64_t address,
				  uint64_t *offset)
{
	if (!indexed->is_indexed)
		TRY(build_index(indexed));

	size_t count = array_count_up_to(indexed->index.items, indexed->index.count,
					 sizeof(struct index_row), address);

	*offset = count ? indexed->index.items[count - 1].offset : UINT64_MAX;
	return NULL;
}

static bool read_entry_for(struct frame_section *section, uint64_t offset, uint64_t address,
			   struct frame_entry *out)
{
	return offset != UINT64_MAX && frame_entry_read(section, &offset, out) == ENTRY_FUNCTION &&
	       address - out->start < out->size;
}

/* Leaves a size of 0 if neither section has an entry for address. */
static struct error *find_entry(struct cfi *cfi, uint64_t address, struct frame_entry *out)
{
	uint64_t offset = search_table(cfi, address);

	if (!cfi->table_rows)
		TRY(search_index(&cfi->eh_frame, address, &offset));
	if (read_entry_for(&cfi->eh_frame.section, offset, address, out))
		return NULL;

	if (cfi->file)
		elf_debug_frame(TAKE(cfi->file), &cfi->debug_frame.section.span);
	TRY(search_index(&cfi->debug_frame, address, &offset));
	if (!read_entry_for(&cfi->debug_frame.section, offset, address, out))
		*out = (struct frame_entry){ 0 };
	return NULL;
}

struct error *cfi_find_function(struct cfi *cfi, uint64_t address, uint64_t *start, uint64_t *size)
{
	struct frame_entry entry;

	TRY(find_entry(cfi, address, &entry));
	*start = entry.start;
	*size = entry.size;
	return NULL;
}

/* Of .eh_frame, by the linker's table or else by our own. After the last, it starts at the top. */
static struct index_row eh_frame_row(const struct cfi *cfi, uint64_t row)
{
	if (row < cfi->table_rows)
		return (struct index_row){ table_value(cfi, row, 0), table_entry_offset(cfi, row) };
	return row < cfi->eh_frame.index.count ? cfi->eh_frame.index.items[row]
					       : (struct index_row){ UINT64_MAX };
}

struct error *cfi_visit_spans(struct cfi *cfi, uint64_t start, uint64_t end,
			      unsigned saved_register, cfi_span_visitor *visit, void *context)
{
	struct indexed_section *indexed = &cfi->eh_frame;
	uint64_t count = count_table_rows_up_to(cfi, start);
	struct frame_entry entry;

	if (!cfi->table_rows && !indexed->is_indexed)
		TRY(build_index(indexed));
	if (!cfi->table_rows)
		count = array_count_up_to(indexed->index.items, indexed->index.count,
					  sizeof(struct index_row), start);
	count = MAX(count, 1);
	for (struct index_row row = eh_frame_row(cfi, count - 1), next; row.start < end;
	     row = next) {
		next = eh_frame_row(cfi, count++);
		if (next.start < row.start)
			break;
		if (frame_entry_read(&indexed->section, &row.offset, &entry) == ENTRY_FUNCTION)
			TRY(frame_entry_visit_spans(&entry, MAX(start, row.start),
						    MIN(end, next.start), saved_register, visit,
						    context));
	}
	return NULL;
}

bool cfi_wants_debug_file(const struct cfi *cfi)
{
	return !cfi->has_tried_debug_file && !cfi->file && !cfi->debug_frame.section.span.size;
}

void cfi_add_debug_file(struct cfi *cfi, struct elf_file *debug_file)
{
	cfi->has_tried_debug_file = true;
	if (!debug_file)
		return;
	elf_debug_frame(debug_file, &cfi->debug_frame.section.span);
	cfi->debug_frame.is_indexed = cfi->debug_frame.section.last_common.is_read = false;
	if (cfi->debug_frame.section.span.size)
		TABLE_CLEAR(&cfi->addresses);
}

static struct error *compile(struct cfi *cfi, uint64_t address, const struct unwind_rule **out)
{
	struct frame_entry entry;
	struct unwind_rule rule;

	TRY(find_entry(cfi, address, &entry));
	if (entry.size ? !frame_entry_rule(&entry, address, &rule)
		       : !exidx_find_rule(&cfi->exidx, address, &rule))
		return NULL;
	return rule_set_keep(&cfi->rules, &rule, out);
}

struct error *cfi_find(struct cfi *cfi, uint64_t address, const struct unwind_rule **out)
{
	struct cached_rule *cached;
	bool is_new;

	if (cfi->addresses.count >= MOST_CACHED_ADDRESSES)
		TABLE_CLEAR(&cfi->addresses);
	TRY(TABLE_INTERN(&cfi->addresses, address, &cached, &is_new));
	if (is_new)
		TRY(compile(cfi, address, &cached->rule));
	*out = cached->rule;
	return NULL;
}
