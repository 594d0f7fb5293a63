#include "unwind/cfi_entries.h"

#include "unwind/dwarf_codes.h"

enum {
	FORMAT_MASK = 0x0f,
	BASE_MASK = 0x70
};

static uint64_t formatted_read(struct cursor *in, uint8_t format, const struct elf_span *span)
{
	// clang-format off
	switch (format) {
	case DW_EH_PE_uleb128: return cursor_uleb(in);
	case DW_EH_PE_sleb128: return cursor_sleb(in);
	case DW_EH_PE_udata2:  return cursor_u16(in);
	case DW_EH_PE_sdata2:  return (int16_t)cursor_u16(in);
	case DW_EH_PE_udata4:  return cursor_u32(in);
	case DW_EH_PE_sdata4:  return (int32_t)cursor_u32(in);
	case DW_EH_PE_absptr:  return span->is_32_bit ? cursor_u32(in) : cursor_u64(in);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:  return cursor_u64(in);
	default:               cursor_fail(in); return 0;
	}
	// clang-format on
}

uint64_t encoded_read(struct cursor *in, uint8_t encoding, const struct elf_span *span)
{
	uint64_t base = 0;

	if (in->failed)
		return 0;
	if ((encoding & BASE_MASK) == DW_EH_PE_pcrel)
		base = span->address + (in->at - span->bytes);
	else if ((encoding & BASE_MASK) == DW_EH_PE_datarel)
		base = span->address;
	else if (encoding & BASE_MASK)
		cursor_fail(in);
	return base + formatted_read(in, encoding & FORMAT_MASK, span);
}

/*
 * Gives what follows an entry's length and id, and moves offset past it. *common is where its
 * common entry lies, or UINT64_MAX if it is one.
 */
static struct cursor open_entry(const struct frame_section *section, uint64_t *offset,
				uint64_t *common)
{
	struct cursor lead = elf_span_cursor(&section->span, *offset, 4);
	uint64_t length = cursor_u32(&lead);
	size_t id_size = 4;

	*offset += 4;
	if (length == UINT32_MAX) {
		lead = elf_span_cursor(&section->span, *offset, 8);
		length = cursor_u64(&lead);
		*offset += 8;
		id_size = section->is_debug_frame ? 8 : 4;
	}

	struct cursor body = elf_span_cursor(&section->span, *offset, length);
	uint64_t id = cursor_unsigned(&body, id_size);

	if (section->is_debug_frame)
		*common = id == UINT32_MAX ? UINT64_MAX : id;
	else
		*common = id ? *offset - id : UINT64_MAX;
	*offset += length;
	return body;
}

static bool read_augmentation(struct cursor *body, const char *letters, const struct elf_span *span,
			      struct common_entry *out)
{
	out->has_augmentation = *letters == 'z';
	if (!out->has_augmentation)
		return !*letters;

	struct cursor data = cursor_part(body, cursor_uleb(body));

	while (*++letters) {
		if (*letters == 'R')
			out->encoding = cursor_u8(&data);
		else if (*letters == 'L')
			cursor_u8(&data);
		else if (*letters == 'P')
			formatted_read(&data, cursor_u8(&data) & FORMAT_MASK, span);
		else if (*letters == 'S')
			out->shared.is_signal = true;
		else if (*letters != 'B' &&
			 *letters != 'G') /* arm64's signing key and tagged stack */
			return false;
	}
	return !data.failed;
}

static bool read_common(const struct frame_section *section, uint64_t offset,
			struct common_entry *out)
{
	enum {
		MOST_LETTERS = 8
	};
	uint64_t common;
	struct cursor body = open_entry(section, &offset, &common);
	uint8_t version = cursor_u8(&body);
	struct cursor letters = body;

	letters.left = letters.left < MOST_LETTERS ? letters.left : MOST_LETTERS;

	const char *augmentation = cursor_string(&letters);

	cursor_bytes(&body, strlen(augmentation) + 1);
	if (version >= 4)
		cursor_u16(&body); /* the sizes of an address and of a segment */
	out->shared.code_factor = cursor_uleb(&body);
	out->shared.data_factor = cursor_sleb(&body);
	out->shared.return_column = version == 1 ? cursor_u8(&body) : cursor_uleb(&body);
	if (common != UINT64_MAX || letters.failed ||
	    !read_augmentation(&body, augmentation, &section->span, out))
		return false;
	out->shared.common_program = body;
	return !body.failed;
}

enum entry_kind frame_entry_read(struct frame_section *section, uint64_t *offset,
				 struct frame_entry *out)
{
	struct common_entry *common = &section->last_common;
	uint64_t common_offset;
	struct cursor body = open_entry(section, offset, &common_offset);

	if (body.failed)
		return ENTRY_END;
	if (common_offset == UINT64_MAX)
		return ENTRY_OTHER;
	if (!common->is_read || common->offset != common_offset) {
		*common = (struct common_entry){ false, common_offset, DW_EH_PE_absptr };
		common->is_read = read_common(section, common_offset, common);
	}
	if (!common->is_read)
		return ENTRY_OTHER;
	*out = common->shared;
	out->start = encoded_read(&body, common->encoding, &section->span);
	out->size = formatted_read(&body, common->encoding & FORMAT_MASK, &section->span);
	if (common->has_augmentation)
		cursor_bytes(&body, cursor_uleb(&body));
	out->program = body;
	return body.failed ? ENTRY_OTHER : ENTRY_FUNCTION;
}
