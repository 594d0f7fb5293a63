#include "probe/instruction.h"

#include <Zydis/Zydis.h>

void cheap_calibration(void), costly_calibration(void);
extern const char costly_calibration_return[];

__asm__(".pushsection .text\n"
	".globl cheap_calibration, costly_calibration, costly_calibration_return\n"
	"cheap_calibration: push %rbx; pop %rbx; ret\n"
	"costly_calibration: mov %rdi, %rax\n"
	"costly_calibration_return: ret\n"
	".popsection");

const struct calibration_function calibration_functions[CALIBRATION_FUNCTIONS] = {
	{ cheap_calibration },
	{ costly_calibration, costly_calibration_return },
};

struct decoded {
	ZydisDecodedInstruction head;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static unsigned register_of(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? operand->reg.value : 0;
}

static enum instruction_kind kind_of_jump(const struct decoded *decoded)
{
	const ZydisDecodedOperand *operand = &decoded->operands[0];

	if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return INSTRUCTION_JUMP;
	if (decoded->head.attributes & ZYDIS_ATTRIB_HAS_NOTRACK)
		return INSTRUCTION_TABLE_JUMP;
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_NONE)
		return INSTRUCTION_TABLE_JUMP;
	return INSTRUCTION_INDIRECT_JUMP;
}

static enum instruction_kind kind_of(const struct decoded *decoded)
{
	switch (decoded->head.mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
		return INSTRUCTION_CALL;
	case ZYDIS_MNEMONIC_RET:
		return INSTRUCTION_RETURN;
	case ZYDIS_MNEMONIC_JMP:
		return kind_of_jump(decoded);
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
		return INSTRUCTION_TRAP;
	default:
		return decoded->head.raw.imm[0].is_relative ? INSTRUCTION_BRANCH
							    : INSTRUCTION_PLAIN;
	}
}

static enum stack_effect stack_effect_of(const struct decoded *decoded)
{
	ZydisMnemonic mnemonic = decoded->head.mnemonic;

	for (size_t i = 0; i < decoded->head.operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];

		if (register_of(operand) != ZYDIS_REGISTER_RSP ||
		    !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;
		if (mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_LEAVE ||
		    mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_LEA)
			return STACK_SHRINKS;
		return STACK_GROWS;
	}
	return STACK_KEPT;
}

/*
 * The kernel refuses these prefixes, in silence if the file is not mapped yet. It takes vector
 * instructions, but some versions mistake a few of them for jumps or no-ops.
 */
static bool can_be_probed(const struct decoded *decoded)
{
	static const uint8_t refused[] = { 0x26, 0x2e, 0x36, 0x3e, 0xf0 };
	ZydisInstructionCategory category = decoded->head.meta.category;

	for (size_t i = 0; i < decoded->head.raw.prefix_count; i++)
		if (memchr(refused, decoded->head.raw.prefixes[i].value, sizeof(refused)))
			return false;
	return decoded->head.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
	       category != ZYDIS_CATEGORY_INTERRUPT && category != ZYDIS_CATEGORY_SYSCALL &&
	       category != ZYDIS_CATEGORY_IO && category != ZYDIS_CATEGORY_IOSTRINGOP;
}

/* False for any use of the stack pointer that is not plainly the making of a frame. */
static bool measure_frame(const struct decoded *decoded, struct instruction *out)
{
	const ZydisDecodedOperand *first = &decoded->operands[0], *second = &decoded->operands[1];
	ZydisMnemonic mnemonic = decoded->head.mnemonic;
	bool is_subtraction = mnemonic == ZYDIS_MNEMONIC_SUB;

	out->drops_frame = mnemonic == ZYDIS_MNEMONIC_LEAVE;
	if (out->drops_frame)
		return true;
	if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_POP) {
		out->pushed_bytes = mnemonic == ZYDIS_MNEMONIC_PUSH ? 8 : -8;
		return first->size == 64 && register_of(first) &&
		       register_of(first) != ZYDIS_REGISTER_RSP;
	}
	if ((is_subtraction || mnemonic == ZYDIS_MNEMONIC_ADD) &&
	    register_of(first) == ZYDIS_REGISTER_RSP) {
		out->pushed_bytes = is_subtraction ? second->imm.value.s : -second->imm.value.s;
		return second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
	}
	if (mnemonic == ZYDIS_MNEMONIC_MOV && register_of(first) == ZYDIS_REGISTER_RBP &&
	    register_of(second) == ZYDIS_REGISTER_RSP)
		return true;
	for (size_t i = 0; i < decoded->head.operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];

		if (register_of(operand) == ZYDIS_REGISTER_RSP)
			return false;
		if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
			continue;
		if (operand->mem.base == ZYDIS_REGISTER_RSP)
			out->stack_reach = operand->mem.disp.value + 1;
		/* If that is a frame pointer, the return address. */
		if (operand->mem.base == ZYDIS_REGISTER_RBP && operand->mem.disp.value == 8)
			return false;
	}
	return true;
}

static bool has_simple_stack(const struct decoded *decoded, struct instruction *out)
{
	ZydisInstructionCategory category = decoded->head.meta.category;

	if (out->kind == INSTRUCTION_RETURN)
		return !decoded->head.operand_count_visible;
	if (out->kind != INSTRUCTION_PLAIN)
		return decoded->head.raw.imm[0].is_relative || out->kind == INSTRUCTION_TRAP;
	return category != ZYDIS_CATEGORY_SYSCALL && category != ZYDIS_CATEGORY_INTERRUPT &&
	       measure_frame(decoded, out);
}

bool instruction_decode(struct cursor *code, uint64_t address, struct instruction *out)
{
	ZydisDecoder decoder;
	struct decoded decoded = { 0 };
	const ZydisDecodedInstruction *head = &decoded.head;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code->at, code->left, &decoded.head,
					       decoded.operands)))
		return false;
	cursor_bytes(code, head->length);

	uint64_t next = address + head->length;
	unsigned first_register = register_of(&decoded.operands[0]);
	enum instruction_kind kind = kind_of(&decoded);

	*out = (struct instruction){
		.kind = kind,
		.stack = stack_effect_of(&decoded),
		.size = head->length,
		.target = next + head->raw.imm[0].value.u,
		.sum_register = head->mnemonic == ZYDIS_MNEMONIC_ADD ? first_register : 0,
		.jump_register = kind == INSTRUCTION_INDIRECT_JUMP ? first_register : 0,
		.can_be_probed = kind != INSTRUCTION_TRAP && can_be_probed(&decoded),
		.is_cheap = head->mnemonic == ZYDIS_MNEMONIC_PUSH && first_register,
	};
	out->has_simple_stack = has_simple_stack(&decoded, out);
	for (size_t i = 0; i < head->operand_count_visible; i++)
		if (decoded.operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    decoded.operands[i].mem.base == ZYDIS_REGISTER_RIP)
			out->data_address = next + (uint64_t)head->raw.disp.value;
	return true;
}
