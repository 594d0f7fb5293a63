/*
 * What has been learnt from instructions, kept by object and offset so that each answer is worked
 * out once for all samples and processes. Running out of memory is noted in the code_source.
 */
#pragma once

#include "unwind/calls.h"

/* What the frame pointer register holds at a place in the code. */
enum frame_pointer_use {
	FRAME_POINTER_UNSET,   /* not this function's frame record: following it skips or invents */
	FRAME_POINTER_UNKNOWN, /* the code cannot be read or followed */
	FRAME_POINTER_SET,     /* this function's own record, which names its caller */
	/*
	 * The function has switched stacks and left the register as its caller set it, as Go's
	 * systemstack does. The chain is valid, but lacks that caller.
	 */
	FRAME_POINTER_INHERITED,
	FRAME_POINTER_ROOT, /* the function has no caller */
};

/* Where a frame is in the code. */
struct code_position {
	uint64_t address;
	bool is_return; /* it has made a call; otherwise it was interrupted, at any instruction */
	struct code_site site;
};

struct code_facts;

MUST_CHECK struct error *code_facts_create(struct code_facts **out);
void code_facts_destroy(struct code_facts *facts);
DEFINE_AUTO(code_facts)
/* Needed before an object is freed. All rules that came from here become invalid. */
void code_facts_forget(struct code_facts *facts);

/* A copy of a rule that lasts until then. */
const struct unwind_rule *facts_keep_rule(struct code_source *code, const struct unwind_rule *rule);

/* The rule that the instructions give, or NULL. */
const struct unwind_rule *facts_derived_rule(struct code_source *code,
					     const struct code_position *position);
/* How often that has had to work a rule out, which is slow. */
uint64_t facts_derivation_count(const struct code_source *code);
enum frame_pointer_use facts_frame_pointer_use(struct code_source *code,
					       const struct code_position *position);
/* A stack has proved what the instructions left unknown: here the frame pointer is set. */
void facts_note_frame_record(struct code_source *code, const struct code_position *position);

enum call_check facts_check_call(struct code_source *code, const struct code_position *caller,
				 const struct code_position *callee);
/* The callee's rule, supposing that it was entered by the caller's direct call; or NULL. */
const struct unwind_rule *facts_rule_if_called(struct code_source *code,
					       const struct code_position *caller,
					       const struct code_position *callee);
