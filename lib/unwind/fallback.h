/* Steps that a table's rule alone does not give. Private to this folder. */
#pragma once

#include "unwind/step.h"

/* By a rule, also if it needs an exact stack pointer, a register or a word that is not at hand. */
enum step_result fallback_apply_rule(struct unwinder *unwinder, const struct unwind_rule *rule);

/* Out of a frame whose table gave a rule that led nowhere. */
enum step_result fallback_correct_rule(struct unwinder *unwinder);

/* Out of a frame that no table describes: by proof where there is one, and else by a guess. */
enum step_result fallback_without_rule(struct unwinder *unwinder);

/* Out of a CODE_SWITCHES_STACK frame. */
enum step_result fallback_stack_switch(struct unwinder *unwinder);
