#include "probe/instruction.h"

#include <string.h>

#include "unwind/insn.h"
#include "unwind/x86_64.h"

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

/* Register numbers of the encoding, and opcodes with their map in the high byte. */
enum {
	RSP = 4,
	RBP = 5,
	NOTRACK_PREFIX = 0x3e,
	OP_LEA = 0x8d,
	OP_RET = 0xc3,
	OP_LEAVE = 0xc9,
	OP_GROUP_5 = 0xff, /* inc, dec, and the indirect call, jmp and push */
};

/* One instruction, as the unwinder's decoder gives it. */
struct x86_instruction {
	const uint8_t *bytes;
	size_t prefix_count;
	struct x86_fields fields;
	struct insn insn;
	unsigned opcode;    /* for VEX and EVEX, none that is tested for */
	unsigned extension; /* of the opcode, in ModRM.reg */
};

static size_t count_prefixes(const uint8_t *bytes, size_t size)
{
	static const uint8_t legacy[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65,
					  0x66, 0x67, 0xf0, 0xf2, 0xf3 };
	size_t count = 0;

	while (count < size &&
	       ((bytes[count] & 0xf0) == 0x40 || memchr(legacy, bytes[count], sizeof(legacy))))
		count++;
	return count;
}

static bool has_prefix(const struct x86_instruction *x86, uint8_t prefix)
{
	return memchr(x86->bytes, prefix, x86->prefix_count);
}

static enum instruction_kind kind_of(const struct x86_instruction *x86)
{
	switch (x86->opcode) {
	case 0xe8:
		return INSTRUCTION_CALL;
	case 0xe9:
	case 0xeb:
		return INSTRUCTION_JUMP;
	case 0xc7: /* xbegin */
		return x86->extension == 7 ? INSTRUCTION_BRANCH : INSTRUCTION_PLAIN;
	default:
		break;
	}
	switch (x86->insn.flow) {
	case INSN_CALL:
		return INSTRUCTION_CALL;
	case INSN_BRANCH:
		return INSTRUCTION_BRANCH;
	case INSN_RETURN:
		return INSTRUCTION_RETURN;
	case INSN_TRAP:
		return INSTRUCTION_TRAP;
	case INSN_TAIL_CALL:
	case INSN_JUMP:
		return has_prefix(x86, NOTRACK_PREFIX) ||
				       (x86->fields.has_no_base && !x86->fields.is_rip_relative)
			       ? INSTRUCTION_TABLE_JUMP
			       : INSTRUCTION_INDIRECT_JUMP;
	default:
		return INSTRUCTION_PLAIN;
	}
}

/* The register, plus one, that a 64-bit add writes; or 0. */
static unsigned sum_register_of(const struct x86_instruction *x86)
{
	const struct x86_fields *fields = &x86->fields;
	bool adds_immediate = (x86->opcode == 0x81 || x86->opcode == 0x83) && x86->extension == 0;

	if (!(fields->rex & REX_W))
		return 0;
	if (x86->opcode == 0x03 || x86->opcode == 0x05)
		return fields->reg + 1;
	return fields->is_rm_register && (x86->opcode == 0x01 || adds_immediate) ? fields->rm + 1
										 : 0;
}

static bool writes_stack_pointer(const struct insn *insn)
{
	for (size_t i = 0; i < insn->effect_count; i++)
		if (insn->effects[i].reg == SP && insn->effects[i].kind != EFFECT_STORE &&
		    insn->effects[i].kind != EFFECT_COMPARE)
			return true;
	return insn->clobbered & 1U << SP;
}

static bool is_push_of_register(const struct x86_instruction *x86)
{
	return (x86->opcode & ~7U) == 0x50;
}

static bool is_pop_of_register(const struct x86_instruction *x86)
{
	return (x86->opcode & ~7U) == 0x58;
}

static enum stack_effect stack_effect_of(const struct x86_instruction *x86,
					 enum instruction_kind kind)
{
	if (kind == INSTRUCTION_CALL)
		return STACK_GROWS;
	if (!writes_stack_pointer(&x86->insn))
		return STACK_KEPT;
	return is_pop_of_register(x86) || x86->opcode == 0x8f || x86->opcode == OP_LEAVE ||
			       x86->opcode == OP_LEA || sum_register_of(x86)
		       ? STACK_SHRINKS
		       : STACK_GROWS;
}

static bool enters_kernel(const struct x86_instruction *x86)
{
	switch (x86->opcode) {
	case 0xcd: /* int and int1 */
	case 0xf1:
	case 0x105: /* syscall, sysret, sysenter and sysexit */
	case 0x107:
	case 0x134:
	case 0x135:
		return true;
	default:
		return false;
	}
}

/*
 * The kernel refuses these prefixes, silently if the file is not mapped yet. It accepts VEX and
 * EVEX instructions, but some versions mistake a few of them for jumps or no-ops.
 */
static bool can_be_probed(const struct x86_instruction *x86)
{
	static const uint8_t refused[] = { 0x26, 0x2e, 0x36, 0x3e, 0xf0 };
	bool is_port_io = (x86->opcode & ~3U) == 0x6c || (x86->opcode & ~0xbU) == 0xe4;

	for (size_t i = 0; i < sizeof(refused); i++)
		if (has_prefix(x86, refused[i]))
			return false;
	return !x86->fields.is_vex && !is_port_io && !enters_kernel(x86);
}

/* Whether ModRM names %rsp itself. In other instructions, 4 is %xmm4 or a part of the opcode. */
static bool has_stack_pointer_operand(const struct x86_instruction *x86)
{
	const struct x86_fields *fields = &x86->fields;
	bool is_rm = fields->is_rm_register && fields->rm == RSP;

	switch (x86->opcode) {
	case 0x00 ... 0x3f:
	case 0x84 ... 0x8b:
		return (is_rm || fields->reg == RSP) && (x86->opcode & 1 || fields->rex & REX_W);
	case 0x63:
	case 0x69:
	case 0x6b:
	case 0x140 ... 0x14f: /* cmov */
	case 0x1af:
	case 0x1b1:
	case 0x1c1:
		return is_rm || fields->reg == RSP;
	case 0x81:
	case 0x83:
	case 0xf7:
	case 0x16e: /* movq to a vector register */
		return is_rm;
	default:
		return false;
	}
}

/* False for any use of the stack pointer other than plainly making or removing a frame. */
static bool measure_frame(const struct x86_instruction *x86, struct instruction *out)
{
	const struct x86_fields *fields = &x86->fields;
	bool is_wide_on_register = fields->rex & REX_W && fields->is_rm_register;
	bool has_base = !fields->is_rm_register && !fields->has_no_base;

	out->drops_frame = x86->opcode == OP_LEAVE;
	if (out->drops_frame)
		return true;
	if (is_push_of_register(x86) || is_pop_of_register(x86)) {
		out->pushed_bytes = is_push_of_register(x86) ? 8 : -8;
		return !fields->is_16_bit && ((x86->opcode & 7) != RSP || fields->rex & REX_B);
	}
	if ((x86->opcode == 0x81 || x86->opcode == 0x83) && is_wide_on_register &&
	    fields->rm == RSP) {
		out->pushed_bytes = x86->extension ? fields->immediate : -fields->immediate;
		return x86->extension == 0 || x86->extension == 5; /* add and sub */
	}
	/* mov %rsp, %rbp */
	if (is_wide_on_register &&
	    ((x86->opcode == 0x89 && fields->reg == RSP && fields->rm == RBP) ||
	     (x86->opcode == 0x8b && fields->reg == RBP && fields->rm == RSP)))
		return true;
	if (writes_stack_pointer(&x86->insn) || has_stack_pointer_operand(x86))
		return false;
	/* EVEX scales its displacement by a size that is not decoded here. */
	if (has_base && x86->bytes[x86->prefix_count] == 0x62)
		return fields->rm != RSP && (fields->rm != RBP || fields->displacement <= 0);
	if (has_base && fields->rm == RSP)
		out->stack_reach = (int64_t)fields->displacement + 1;
	/* If %rbp is a frame pointer, 8(%rbp) is the return address. */
	return !has_base || fields->rm != RBP || fields->displacement != 8;
}

static bool has_simple_stack(const struct x86_instruction *x86, struct instruction *out)
{
	if (out->kind == INSTRUCTION_RETURN)
		return x86->opcode == OP_RET;
	if (out->kind != INSTRUCTION_PLAIN)
		return x86->opcode != OP_GROUP_5;
	return !enters_kernel(x86) && measure_frame(x86, out);
}

bool instruction_decode(struct cursor *code, uint64_t address, struct instruction *out)
{
	struct x86_instruction x86 = { code->at, .insn = { address } };
	const struct x86_fields *fields = &x86.fields;

	if (!x86_64_decode(*code, &x86.insn) || !x86_64_read_fields(code, &x86.fields))
		return false;
	x86.prefix_count = count_prefixes(x86.bytes, x86.insn.length);
	x86.opcode = fields->is_vex ? 0xffff : fields->map << 8 | fields->opcode;
	x86.extension = fields->reg & 7;

	uint64_t next = insn_end(&x86.insn);
	enum instruction_kind kind = kind_of(&x86);
	bool is_register_jump = kind == INSTRUCTION_INDIRECT_JUMP && fields->is_rm_register;

	*out = (struct instruction){
		.kind = kind,
		.stack = stack_effect_of(&x86, kind),
		.size = x86.insn.length,
		.target = next + fields->immediate,
		.data_address = fields->is_rip_relative ? next + fields->displacement : 0,
		.sum_register = sum_register_of(&x86),
		.jump_register = is_register_jump ? fields->rm + 1 : 0,
		.can_be_probed = kind != INSTRUCTION_TRAP && can_be_probed(&x86),
		.is_cheap = is_push_of_register(&x86),
	};
	out->has_simple_stack = has_simple_stack(&x86, out);
	return true;
}
