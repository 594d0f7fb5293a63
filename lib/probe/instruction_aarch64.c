#include "probe/instruction.h"

void cheap_calibration(void), costly_calibration(void);
extern const char cheap_calibration_return[], costly_calibration_return[];

__asm__(".pushsection .text\n"
	".globl cheap_calibration, cheap_calibration_return, costly_calibration, costly_calibration_return\n"
	".balign 4\n"
	"cheap_calibration: b cheap_calibration_return\n"
	"cheap_calibration_return: ret\n"
	"costly_calibration: mov x0, x1\n"
	"costly_calibration_return: ret\n"
	".popsection");

const struct calibration_function calibration_functions[CALIBRATION_FUNCTIONS] = {
	{ cheap_calibration, cheap_calibration_return },
	{ costly_calibration, costly_calibration_return },
};

/* A class of instructions: those whose bits under mask are `bits`. The first match wins. */
struct arm64_form {
	uint32_t mask;
	uint32_t bits;
	enum instruction_kind kind;
	enum stack_effect stack;
	bool is_refused;    /* the kernel puts no uprobe on it */
	unsigned low_bit;   /* of its PC-relative offset, which counts words */
	unsigned bit_count; /* 0: it has none */
};

static const struct arm64_form forms[] = {
	{ 0xfc000000, 0x14000000, INSTRUCTION_JUMP, .bit_count = 26 },		       /* b */
	{ 0xfc000000, 0x94000000, INSTRUCTION_CALL, STACK_GROWS },		       /* bl */
	{ 0xff000000, 0x54000000, INSTRUCTION_BRANCH, .low_bit = 5, .bit_count = 19 }, /* b.cond */
	{ 0x7e000000, 0x34000000, INSTRUCTION_BRANCH, .low_bit = 5, .bit_count = 19 }, /* cbz */
	{ 0x7e000000, 0x36000000, INSTRUCTION_BRANCH, .low_bit = 5, .bit_count = 14 }, /* tbz */
	{ 0xfffffc1f, 0xd65f0000, INSTRUCTION_RETURN },				       /* ret */
	{ 0xfffffbff, 0xd65f0bff, INSTRUCTION_RETURN, .is_refused = true },	       /* retaa */
	{ 0xfffffc1f, 0xd61f0000, INSTRUCTION_INDIRECT_JUMP },			       /* br */
	{ 0xfefff800, 0xd61f0800, INSTRUCTION_INDIRECT_JUMP, .is_refused = true },     /* braa */
	{ 0xfffffc1f, 0xd63f0000, INSTRUCTION_CALL, STACK_GROWS },		       /* blr */
	{ 0xfefff800, 0xd63f0800, INSTRUCTION_CALL, STACK_GROWS, true },	       /* blraa */
	{ 0xffe0001f, 0xd4200000, INSTRUCTION_TRAP, .is_refused = true },	       /* brk */
	{ 0xffff0000, 0x00000000, INSTRUCTION_TRAP, .is_refused = true },	       /* udf */
	{ 0xffffffff, 0xd503201f },						       /* nop */
	{ 0xffffff3f, 0xd503241f },						       /* bti */
	{ 0xffffff1f, 0xd503231f },						       /* paciasp */
	{ 0xfe000000, 0xd4000000, .is_refused = true },		   /* svc, msr */
	{ 0x3f000000, 0x08000000, .is_refused = true },		   /* ldxr */
	{ 0x3b000000, 0x18000000, .low_bit = 5, .bit_count = 19 }, /* ldr literal */
	{ 0xff8003ff, 0x910003ff, .stack = STACK_SHRINKS },	   /* add sp */
	{ 0xffe003ff, 0x8b2003ff, .stack = STACK_SHRINKS },	   /* add sp, x */
	{ 0xff80001f, 0x9100001f, .stack = STACK_SHRINKS },	   /* mov sp */
	{ 0xff80001f, 0xd100001f, .stack = STACK_GROWS },	   /* sub sp */
	{ 0xffe0001f, 0xcb20001f, .stack = STACK_GROWS },	   /* sub sp, x */
	{ 0x3ac003e0, 0x288003e0, .stack = STACK_GROWS },	   /* stp, sp! */
	{ 0x3ac003e0, 0x28c003e0, .stack = STACK_SHRINKS },	   /* ldp, sp! */
	{ 0x3b6007e0, 0x380007e0, .stack = STACK_GROWS },	   /* str, sp! */
	{ 0x3b6007e0, 0x384007e0, .stack = STACK_SHRINKS },	   /* ldr, sp! */
	{ 0 },
};

static uint64_t distance_of(uint32_t word, const struct arm64_form *form)
{
	uint64_t sign = UINT64_C(1) << (form->bit_count - 1);
	uint64_t field = (word >> form->low_bit) & (2 * sign - 1);

	return ((field ^ sign) - sign) * 4;
}

/* Never reports a simple stack: a uprobe on `ret` is cheap here, so uretprobes gain nothing. */
bool instruction_decode(struct cursor *code, uint64_t address, struct instruction *out)
{
	uint32_t word = cursor_u32(code);
	const struct arm64_form *form = forms;
	bool is_extended_add = (word & 0xffe00000) == 0x8b200000;
	bool is_shifted_add = (word & 0xff200000) == 0x8b000000;

	if (code->failed || address % 4)
		return false;
	while ((word & form->mask) != form->bits)
		form++;
	*out = (struct instruction){
		.kind = form->kind,
		.stack = form->stack,
		.size = 4,
		.sum_register = is_extended_add || is_shifted_add ? (word & 31) + 1 : 0,
		.jump_register = form->kind == INSTRUCTION_INDIRECT_JUMP ? (word >> 5 & 31) + 1 : 0,
		.can_be_probed = !form->is_refused,
	};
	if (form->bit_count)
		*(form->kind == INSTRUCTION_PLAIN ? &out->data_address : &out->target) =
			address + distance_of(word, form);
	return true;
}
