/* Runs the call frame instructions of an entry. */
#include <sys/param.h>

#include "unwind/cfi_entries.h"
#include "unwind/dwarf_codes.h"

enum {
	OPERAND_MASK = 0x3f,
	MOST_REMEMBERED = 8
};

/* A visitor of spans needs only these, and a row of so few is quick to set up and to remember. */
enum {
	VISITED_RETURN,
	VISITED_SAVED,
	VISITED_COLUMNS
};

struct cfi_row {
	struct location cfa;
	/* The one after those that are kept takes all others. */
	struct location columns[UNWIND_REGISTERS + 1];
};

struct cfi_program {
	const struct frame_entry *entry;
	bool is_visiting;
	uint64_t saved_register; /* in VISITED_SAVED */
	struct cursor code;
	uint64_t distance; /* from the current row's first address to the wanted one */
	bool has_arrived;
	size_t remembered_count;
	struct cfi_row row;
	struct cfi_row initial;
	struct cfi_row remembered[MOST_REMEMBERED];
};

static size_t column_of(const struct cfi_program *program, uint64_t number)
{
	if (!program->is_visiting)
		return MIN(number, UNWIND_REGISTERS);
	if (number == program->entry->return_column)
		return VISITED_RETURN;
	return number == program->saved_register ? VISITED_SAVED : VISITED_COLUMNS;
}

static void copy_row(const struct cfi_program *program, struct cfi_row *to,
		     const struct cfi_row *from)
{
	if (program->is_visiting)
		memcpy(to, from, offsetof(struct cfi_row, columns[VISITED_COLUMNS + 1]));
	else
		*to = *from;
}

static void advance(struct cfi_program *program, uint64_t steps)
{
	uint64_t bytes = steps * program->entry->code_factor;

	program->has_arrived = bytes > program->distance;
	program->distance -= bytes;
}

static int64_t factored(struct cfi_program *program, bool is_signed)
{
	return (int64_t)(cursor_leb(&program->code, is_signed) *
			 (uint64_t)program->entry->data_factor);
}

static uint16_t base_read(struct cfi_program *program)
{
	uint64_t number = cursor_uleb(&program->code);

	return MIN(number, UNWIND_REGISTERS);
}

static struct location expression_read(struct cfi_program *program, enum location_kind kind)
{
	struct cursor bytes = cursor_part(&program->code, cursor_uleb(&program->code));

	return (struct location){ .expression = bytes.at,
				  .expression_size = bytes.left,
				  .kind = kind };
}

/* Reads the operands that follow the register's number. */
static struct location location_read(struct cfi_program *program, unsigned operation, size_t column)
{
	switch (operation) {
	case DW_CFA_offset:
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		return (struct location){ .offset = factored(
						  program, operation == DW_CFA_offset_extended_sf),
					  .kind = LOCATION_AT_CFA };
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		return (struct location){ .offset = factored(program,
							     operation == DW_CFA_val_offset_sf),
					  .kind = LOCATION_IS_CFA };
	case DW_CFA_register:
		return (struct location){ .base = base_read(program),
					  .kind = LOCATION_IS_REGISTER };
	case DW_CFA_expression:
		return expression_read(program, LOCATION_AT_EXPRESSION);
	case DW_CFA_val_expression:
		return expression_read(program, LOCATION_IS_EXPRESSION);
	case DW_CFA_restore:
	case DW_CFA_restore_extended:
		return program->initial.columns[column];
	case DW_CFA_undefined:
		return (struct location){ .kind = LOCATION_UNDEFINED };
	case DW_CFA_same_value:
		return (struct location){ .kind = LOCATION_SAME };
	default:
		cursor_fail(&program->code);
		return (struct location){ 0 };
	}
}

static void set_column(struct cfi_program *program, unsigned operation, uint64_t number)
{
	size_t column = column_of(program, number);

	program->row.columns[column] = location_read(program, operation, column);
}

static void set_cfa_base(struct cfi_program *program)
{
	struct location *cfa = &program->row.cfa;

	*cfa = (struct location){ .offset = cfa->kind == LOCATION_IS_REGISTER ? cfa->offset : 0,
				  .base = base_read(program),
				  .kind = LOCATION_IS_REGISTER };
}

static void set_cfa_offset(struct cfi_program *program, bool is_signed)
{
	int64_t offset = is_signed ? factored(program, true) : (int64_t)cursor_uleb(&program->code);

	if (program->row.cfa.kind == LOCATION_IS_REGISTER)
		program->row.cfa.offset = offset;
}

static void remember(struct cfi_program *program)
{
	if (program->remembered_count < MOST_REMEMBERED)
		copy_row(program, &program->remembered[program->remembered_count++], &program->row);
	else
		cursor_fail(&program->code);
}

static void recall(struct cfi_program *program)
{
	if (program->remembered_count)
		copy_row(program, &program->row, &program->remembered[--program->remembered_count]);
	else
		cursor_fail(&program->code);
}

static void step(struct cfi_program *program)
{
	struct cursor *code = &program->code;
	unsigned byte = cursor_u8(code);
	unsigned operation = byte > OPERAND_MASK ? byte & ~OPERAND_MASK : byte;

	switch (operation) {
	case DW_CFA_advance_loc:
		advance(program, byte & OPERAND_MASK);
		break;
	case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
		advance(program, cursor_unsigned(code, 1U << (operation - DW_CFA_advance_loc1)));
		break;
	case DW_CFA_offset:
	case DW_CFA_restore:
		set_column(program, operation, byte & OPERAND_MASK);
		break;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
		set_cfa_base(program);
		set_cfa_offset(program, operation == DW_CFA_def_cfa_sf);
		break;
	case DW_CFA_def_cfa_register:
		set_cfa_base(program);
		break;
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		set_cfa_offset(program, operation == DW_CFA_def_cfa_offset_sf);
		break;
	case DW_CFA_def_cfa_expression:
		program->row.cfa = expression_read(program, LOCATION_IS_EXPRESSION);
		break;
	case DW_CFA_remember_state:
		remember(program);
		break;
	case DW_CFA_restore_state:
		recall(program);
		break;
	case DW_CFA_GNU_args_size:
		cursor_uleb(code);
		break;
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: /* the walk strips signatures wherever they are */
	case DW_CFA_AARCH64_negate_ra_state_with_pc:
		break;
	default:
		set_column(program, operation, cursor_uleb(code));
	}
}

static bool run(struct cfi_program *program, struct cursor code)
{
	for (program->code = code; program->code.left && !program->has_arrived;)
		step(program);
	return !program->code.failed;
}

/*
 * On arm64, glibc 2.36's _dl_runtime_resolve says only after its first instruction, which does
 * nothing, that the PLT has pushed the return address. Until then its rule would repeat a caller.
 */
static void mend_lazy_binding(struct cfi_program *program)
{
	enum {
		ARM64_LINK = 30
	};
	static const uint8_t start[] = { DW_CFA_advance_loc | 1, DW_CFA_offset_extended_sf,
					 ARM64_LINK, 0x7f /* -1 */ };
	const struct frame_entry *entry = program->entry;

	if (entry->return_column == ARM64_LINK && entry->data_factor == -8 &&
	    entry->program.left >= sizeof(start) &&
	    memcmp(entry->program.at, start, sizeof(start)) == 0)
		program->row.columns[column_of(program, ARM64_LINK)] =
			(struct location){ .offset = 8, .kind = LOCATION_AT_CFA };
}

/* Runs the common entry's instructions, on the way to an address. Set is_visiting first. */
static bool begin(struct cfi_program *program, const struct frame_entry *entry, uint64_t address)
{
	static const struct cfi_row blank;

	program->entry = entry;
	program->distance = address - entry->start;
	program->has_arrived = false;
	program->remembered_count = 0;
	copy_row(program, &program->row, &blank);
	copy_row(program, &program->initial, &blank);
	if (entry->return_column >= UNWIND_REGISTERS || !run(program, entry->common_program))
		return false;
	copy_row(program, &program->initial, &program->row);
	mend_lazy_binding(program);
	return true;
}

struct error *frame_entry_visit_spans(const struct frame_entry *entry, uint64_t start, uint64_t end,
				      unsigned saved_register, cfi_span_visitor *visit,
				      void *context)
{
	const struct location in_register = { .base = entry->return_column,
					      .kind = LOCATION_IS_REGISTER };
	struct cfi_program program;
	struct cfi_span span = { .end = entry->start,
				 .cfa = &program.row.cfa,
				 .saved = &program.row.columns[VISITED_SAVED],
				 .is_signal = entry->is_signal };

	program.is_visiting = true;
	program.saved_register = saved_register;
	end = MIN(end, entry->start + entry->size);
	if (end <= MAX(start, entry->start) || !begin(&program, entry, end - 1) ||
	    program.distance != end - 1 - entry->start)
		return NULL;
	for (program.code = entry->program; span.end < end;) {
		uint64_t distance = program.distance;

		while (program.code.left && program.distance == distance)
			step(&program);
		if (program.code.failed)
			break;
		span.start = MAX(span.end, start);
		span.end = program.has_arrived || program.distance == distance
				   ? end
				   : end - 1 - program.distance;
		span.ends_function = span.end == entry->start + entry->size;
		span.return_address = &program.row.columns[VISITED_RETURN];
		if (span.return_address->kind == LOCATION_SAME)
			span.return_address = &in_register;
		if (span.start < span.end && span.cfa->kind != LOCATION_SAME)
			TRY(visit(context, &span));
	}
	return NULL;
}

bool frame_entry_rule(const struct frame_entry *entry, uint64_t address, struct unwind_rule *out)
{
	struct cfi_program program;

	program.is_visiting = false;
	if (!begin(&program, entry, address) || !run(&program, entry->program))
		return false;

	out->cfa = program.row.cfa;
	out->return_address = program.row.columns[entry->return_column];
	if (out->return_address.kind == LOCATION_SAME)
		out->return_address = (struct location){ .base = entry->return_column,
							 .kind = LOCATION_IS_REGISTER };
	out->flags = (entry->is_signal ? RULE_SIGNAL_FRAME : 0) |
		     (address - entry->start == entry->size - 1 ? RULE_ENDS_FUNCTION : 0);
	out->count = 0;
	for (size_t number = 0; number < UNWIND_REGISTERS; number++) {
		if (number == entry->return_column ||
		    program.row.columns[number].kind == LOCATION_SAME)
			continue;
		out->saved[out->count] = program.row.columns[number];
		out->saved[out->count++].number = number;
	}
	return out->cfa.kind != LOCATION_SAME;
}
