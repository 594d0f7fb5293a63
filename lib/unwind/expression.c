#include "unwind/dwarf_codes.h"

#include "unwind/rule.h"

/* Real expressions have a handful of each; the bounds end loops. */
enum {
	MOST_OPERANDS = 32,
	MOST_STEPS = 256
};

struct evaluator {
	struct cursor whole;
	struct cursor code;
	const struct registers *registers;
	const struct stack_copy *stack;
	bool is_off_stack;
	uint64_t missing_address;
	size_t depth;
	uint64_t operands[MOST_OPERANDS];
};

static void push(struct evaluator *state, uint64_t value)
{
	if (state->depth < MOST_OPERANDS)
		state->operands[state->depth++] = value;
	else
		cursor_fail(&state->code);
}

static uint64_t peek(struct evaluator *state, size_t below)
{
	if (below < state->depth)
		return state->operands[state->depth - 1 - below];
	cursor_fail(&state->code);
	return 0;
}

static uint64_t pop(struct evaluator *state)
{
	uint64_t value = peek(state, 0);

	state->depth -= state->depth > 0;
	return value;
}

static void push_register(struct evaluator *state, uint64_t number)
{
	/* x86 numbers its program counter, which PLT rules use; no register is kept there. */
	enum {
		I386_PC = 8,
		X86_64_PC = 16
	};
	uint64_t offset = cursor_sleb(&state->code);

	if (register_is_known(state->registers, number))
		push(state, state->registers->values[number] + offset);
	else if (number == (state->stack->is_32_bit ? I386_PC : X86_64_PC))
		push(state, state->registers->pc + offset);
	else
		cursor_fail(&state->code);
}

static void dereference(struct evaluator *state, unsigned size)
{
	uint64_t address = pop(state);
	uint64_t value;

	if (!stack_read(state->stack, address, &value)) {
		state->missing_address = address;
		state->is_off_stack = !state->code.failed;
		cursor_fail(&state->code);
	}
	push(state, size < 8 ? value & ((UINT64_C(1) << 8 * size) - 1) : value);
}

static void branch(struct evaluator *state, bool is_taken)
{
	int16_t distance = (int16_t)cursor_u16(&state->code);
	uint64_t target = state->whole.left - state->code.left + (uint64_t)distance;

	if (is_taken && !state->code.failed) {
		state->code = state->whole;
		cursor_bytes(&state->code, target);
	}
}

static void push_constant(struct evaluator *state, unsigned operation)
{
	unsigned size = 1U << (operation - DW_OP_const1u) / 2;
	uint64_t sign_bit = UINT64_C(1) << (8 * size - 1) % 64;
	uint64_t value = cursor_unsigned(&state->code, size);
	bool is_signed = (operation - DW_OP_const1u) % 2;

	push(state, is_signed ? (value ^ sign_bit) - sign_bit : value);
}

static bool calculate(unsigned operation, uint64_t a, uint64_t b, uint64_t *out)
{
	// clang-format off
	switch (operation) {
	case DW_OP_and:   *out = a & b; return true;
	case DW_OP_or:    *out = a | b; return true;
	case DW_OP_xor:   *out = a ^ b; return true;
	case DW_OP_plus:  *out = a + b; return true;
	case DW_OP_minus: *out = a - b; return true;
	case DW_OP_mul:   *out = a * b; return true;
	case DW_OP_shl:   *out = a << b % 64; return true;
	case DW_OP_shr:   *out = a >> b % 64; return true;
	case DW_OP_shra:  *out = (int64_t)a >> b % 64; return true;
	case DW_OP_eq:    *out = a == b; return true;
	case DW_OP_ne:    *out = a != b; return true;
	case DW_OP_lt:    *out = (int64_t)a < (int64_t)b; return true;
	case DW_OP_le:    *out = (int64_t)a <= (int64_t)b; return true;
	case DW_OP_gt:    *out = (int64_t)a > (int64_t)b; return true;
	case DW_OP_ge:    *out = (int64_t)a >= (int64_t)b; return true;
	default:          return false;
	}
	// clang-format on
}

static void combine(struct evaluator *state, unsigned operation)
{
	uint64_t top = pop(state);
	uint64_t result = pop(state);

	if (operation == DW_OP_swap)
		push(state, top);
	else if (!calculate(operation, result, top, &result))
		cursor_fail(&state->code);
	push(state, result);
}

static void step(struct evaluator *state)
{
	struct cursor *code = &state->code;
	unsigned operation = cursor_u8(code);

	// clang-format off
	switch (operation) {
	case DW_OP_lit0 ... DW_OP_lit31:      push(state, operation - DW_OP_lit0); break;
	case DW_OP_breg0 ... DW_OP_breg31:    push_register(state, operation - DW_OP_breg0); break;
	case DW_OP_bregx:                     push_register(state, cursor_uleb(code)); break;
	case DW_OP_const1u ... DW_OP_const8s: push_constant(state, operation); break;
	case DW_OP_constu:                    push(state, cursor_uleb(code)); break;
	case DW_OP_consts:                    push(state, cursor_sleb(code)); break;
	case DW_OP_plus_uconst:               push(state, pop(state) + cursor_uleb(code)); break;
	case DW_OP_neg:                       push(state, -pop(state)); break;
	case DW_OP_not:                       push(state, ~pop(state)); break;
	case DW_OP_dup:                       push(state, peek(state, 0)); break;
	case DW_OP_over:                      push(state, peek(state, 1)); break;
	case DW_OP_pick:                      push(state, peek(state, cursor_u8(code))); break;
	case DW_OP_drop:                      pop(state); break;
	case DW_OP_deref:                     dereference(state, 8); break;
	case DW_OP_deref_size:                dereference(state, cursor_u8(code)); break;
	case DW_OP_skip:                      branch(state, true); break;
	case DW_OP_bra:                       branch(state, pop(state) != 0); break;
	case DW_OP_nop:                       break;
	default:                              combine(state, operation);
	}
	// clang-format on
}

enum evaluation expression_evaluate(const struct location *location,
				    const struct registers *registers,
				    const struct stack_copy *stack, const uint64_t *cfa,
				    uint64_t *out)
{
	struct cursor code = cursor_over(location->expression, location->expression_size);
	struct evaluator state = { code, code, registers, stack };

	if (cfa)
		push(&state, *cfa);
	for (unsigned steps = 0; state.code.left && steps < MOST_STEPS; steps++)
		step(&state);
	*out = state.is_off_stack ? state.missing_address : pop(&state);
	if (stack->is_32_bit)
		*out = (uint32_t)*out;
	if (state.is_off_stack)
		return EVALUATION_OFF_STACK;
	return state.code.failed || state.code.left ? EVALUATION_FAILED : EVALUATED;
}
