/*
 * The ways out of a frame of V8's. Each declines, and changes nothing, if the stack does not fit.
 */
#pragma once

#include "unwind/step.h"

/* For code that has built its frame, which begins with a frame record. */
enum step_result v8_leave_frame(struct unwinder *unwinder);
/* For code whose stack is as its caller's call left it. */
enum step_result v8_leave_without_frame(struct unwinder *unwinder);

bool v8_has_return_address_on_top(const struct unwinder *unwinder);
/*
 * Whether the interrupted optimized code, which has this range, is past its prologue and before its
 * epilogue: it uses its frame or calls before it changes the frame pointer or leaves.
 */
bool v8_is_inside_frame(const struct unwinder *unwinder, uint64_t start, uint64_t size);
/* Whether the interrupted code soon leaves by an indirect jump, with the stack as it is. */
bool v8_is_about_to_jump(const struct unwinder *unwinder);
