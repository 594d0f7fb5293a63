/*
 * The line program is run here, not by libdwarf: its 20210528 release starts each DWARF 5 sequence
 * in file 0 where the standard says 1, which puts lines in the wrong file and leaves no trace.
 */
#include "symbol/debug_lines.h"

struct line_row {
	uint64_t address;
	struct debug_line place;
};

struct line_program {
	struct cursor code;
	uint8_t instruction_size, line_range, first_special;
	int8_t line_base;
	const uint8_t *operand_counts;
	uint64_t code_start;
	struct line_row now, before;
	bool is_in_sequence, is_discarded;
};

static const struct line_row first_row = { .place = { .file = 1, .line = 1 } };

/* Leaves the program without code if the header is damaged. */
static void read_header(struct cursor section, struct line_program *program,
			struct debug_path_lists *lists)
{
	struct cursor table = debug_cursor_table(&section, &lists->offset_size);

	lists->version = cursor_u16(&table);
	cursor_bytes(&table, lists->version >= 5 ? 2 : 0); /* the sizes of addresses */

	struct cursor header = cursor_part(&table, cursor_unsigned(&table, lists->offset_size));

	program->instruction_size = cursor_u8(&header);
	cursor_bytes(&header, lists->version >= 4 ? 2 : 1); /* for VLIW, and for breakpoints */
	program->line_base = (int8_t)cursor_u8(&header);
	program->line_range = cursor_u8(&header);
	program->first_special = cursor_u8(&header);
	program->operand_counts = cursor_bytes(&header, program->first_special - 1);
	lists->bytes = header;
	if (!header.failed && program->line_range && lists->version >= 2 && lists->version <= 5)
		program->code = table;
}

static struct error *add_range(struct debug_lines *lines, struct line_row row, uint64_t end)
{
	struct debug_range *last =
		lines->ranges.count ? &lines->ranges.items[lines->ranges.count - 1] : NULL;

	if (end <= row.address || end - row.address > INT32_MAX)
		return NULL;
	if (last && last->start + last->size == row.address && last->size <= INT32_MAX &&
	    memcmp(&lines->rows.items[last->owner], &row.place, sizeof(row.place)) == 0) {
		last->size += end - row.address;
		return NULL;
	}
	TRY(ARRAY_PUSH(&lines->rows, row.place));
	return ARRAY_PUSH(&lines->ranges, (struct debug_range){ row.address, end - row.address,
								lines->rows.count - 1 });
}

/* A row holds from its address to that of the next one in its sequence. */
static struct error *emit_row(struct debug_lines *lines, struct line_program *program)
{
	if (!program->is_in_sequence)
		program->is_discarded = program->now.address < program->code_start;
	else if (!program->is_discarded)
		TRY(add_range(lines, program->before, program->now.address));
	program->before = program->now;
	program->now.place.discriminator = 0;
	program->is_in_sequence = true;
	return NULL;
}

static struct error *run_extended(struct debug_lines *lines, struct line_program *program)
{
	struct cursor operands = cursor_part(&program->code, cursor_uleb(&program->code));
	uint8_t opcode = cursor_u8(&operands);

	if (opcode == DW_LNE_set_address)
		program->now.address = cursor_unsigned(&operands, MIN(operands.left, 8));
	if (opcode == DW_LNE_set_discriminator)
		program->now.place.discriminator = cursor_uleb(&operands);
	if (opcode == DW_LNE_end_sequence) {
		TRY(emit_row(lines, program));
		program->now = first_row;
		program->is_in_sequence = false;
	}
	return NULL;
}

static void advance(struct line_program *program, uint64_t instructions)
{
	program->now.address += instructions * program->instruction_size;
}

static struct error *run_opcode(struct debug_lines *lines, struct line_program *program,
				uint8_t opcode)
{
	if (opcode >= program->first_special) {
		opcode -= program->first_special;
		advance(program, opcode / program->line_range);
		program->now.place.line += program->line_base + opcode % program->line_range;
		return emit_row(lines, program);
	}
	switch (opcode) {
	case 0:
		return run_extended(lines, program);
	case DW_LNS_copy:
		return emit_row(lines, program);
	case DW_LNS_advance_pc:
		advance(program, cursor_uleb(&program->code));
		break;
	case DW_LNS_const_add_pc:
		advance(program, (UINT8_MAX - program->first_special) / program->line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		program->now.address += cursor_u16(&program->code);
		break;
	case DW_LNS_advance_line:
		program->now.place.line += (uint32_t)cursor_sleb(&program->code);
		break;
	case DW_LNS_set_file:
		program->now.place.file = cursor_uleb(&program->code);
		break;
	default:
		for (unsigned left = program->operand_counts[opcode - 1]; left; left--)
			cursor_uleb(&program->code);
	}
	return NULL;
}

struct error *debug_lines_read(struct debug_lines *lines, const struct debug_unit *unit,
			       struct arena *paths)
{
	if (lines->were_read)
		return NULL;
	lines->were_read = true;

	SCOPED(debug_entry) root = debug_entry_at(unit->file, unit->root);
	struct debug_value offset = debug_entry_value(root, DW_AT_stmt_list);
	struct debug_path_lists lists = { unit->file,
					  .build_folder =
						  debug_entry_text(root, DW_AT_comp_dir) ?: "" };
	struct line_program program = { .code_start = unit->code_start, .now = first_row };

	if (!offset.form)
		return NULL;
	read_header(debug_file_cursor(unit->file, DEBUG_LINE, offset.number), &program, &lists);
	TRY(debug_paths_read(&lists, paths, &lines->files));
	while (program.code.left)
		TRY(run_opcode(lines, &program, cursor_u8(&program.code)));
	return debug_ranges_sort(&lines->ranges);
}

void debug_lines_release(struct debug_lines *lines)
{
	free(lines->ranges.items);
	free(lines->rows.items);
	free(lines->files.items);
}

struct debug_line debug_lines_find(const struct debug_lines *lines, uint64_t address)
{
	const struct debug_range *range = debug_ranges_find(&lines->ranges, address);

	return range ? lines->rows.items[range->owner] : (struct debug_line){ UINT32_MAX };
}

const char *debug_lines_file(const struct debug_lines *lines, uint64_t number)
{
	return number < lines->files.count ? lines->files.items[number] : NULL;
}
