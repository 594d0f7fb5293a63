/* Recognises code that has no caller, where no unwind rule says so. */
#pragma once

#include "unwind/code.h"

/* Whether the address lies in the few instructions at a program's or a loader's entry point. */
bool root_is_program_start(struct code_source *code, uint64_t entry, uint64_t address,
			   bool is_return);

/* Whether it is at the call with which a wrapper of clone(2) starts a thread's function. */
bool root_is_thread_start(struct code_source *code, uint64_t address, bool is_return);

/* Whether these are the registers of a new thread that has not yet come to that call. */
bool root_is_new_thread(struct code_source *code, const struct registers *registers);

/* Of a return address that follows no call: whether it leads to code that ends a coroutine. */
bool root_is_coroutine_end(struct code_source *code, uint64_t return_address);
/* Whether root_is_new_thread holds at an address for some values of the other registers. */
bool root_may_be_new_thread(struct code_source *code, uint64_t address);
