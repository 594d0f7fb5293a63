/*
 * Stacks for precise samples (attr.precise_ip: Intel's PEBS, AMD's IBS).
 *
 * The processor records the address, and interrupts tens of instructions later. The call chain and
 * the stack copy are of the interrupt. The registers are either the interrupt's with the precise
 * address put in, or the record's own, and a sample does not say which. The function may have
 * returned or made calls meanwhile, so the precise address is always the leaf, and its first caller
 * is marked as a guess. Callers that fail the checks are left out.
 */
#pragma once

#include "object/kernel_space.h"
#include "sampler/walker.h"

struct skid_context {
	const struct arch *arch; /* or NULL */
	struct walker *walker;
	struct kernel_space *kernel;
	struct process *process;
};

/* Whether the registers of an event's samples may be later than their address. */
bool skid_is_possible(const struct arch *arch, const struct perf_event_attr *attr);

/*
 * Turns the stack of the interrupt into that of the precise address. *has_callers is false if that
 * fails, and the stack is then the address alone.
 */
MUST_CHECK struct error *skid_move_leaf(const struct skid_context *context,
					const struct frame *precise, struct stack *stack,
					bool *has_callers);

/* Fills an empty stack from a copy. `interrupted` is from the call chain, or 0 if there is none. */
MUST_CHECK struct error *skid_walk(const struct skid_context *context, uint64_t precise,
				   uint64_t interrupted, const struct registers *registers,
				   const struct stack_copy *copy, struct stack *stack);

/*
 * For an LBR call stack, whose newest call went to `entered`: is the leaf still in that function?
 */
MUST_CHECK struct error *skid_check_entry(const struct skid_context *context,
					  const struct frame *entered, struct stack *stack);
