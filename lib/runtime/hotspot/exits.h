/* How to leave a frame of generated code, and how to learn that from its instructions. */
#pragma once

#include "unwind/code.h"
#include "unwind/emulator.h"

/* A register plus an offset, or the word at that address. */
struct frame_value {
	uint8_t base; /* NO_REGISTER: it is not known */
	bool is_loaded;
	int32_t offset;
};

/* Where the caller's registers are. */
struct frame_exit {
	struct frame_value return_address, sp, fp;
};

/* The caller's frame pointer and the return address are the two highest words of these frames. */
struct frame_exit frame_exit_by_size(const struct arch *arch, int32_t frame_bytes);
struct frame_exit frame_exit_by_record(const struct arch *arch);
/* As at the first instruction of a function. */
struct frame_exit frame_exit_at_entry(const struct arch *arch);
/* For the address at which an emulator started that has now come to a return or a tail call. */
struct frame_exit frame_exit_at_return(const struct arch *arch, const struct emulator *emulator);

/* What the interpreter is given in registers. */
struct entry_registers {
	uint8_t sender_sp;
	uint8_t method;
	struct frame_value method_now; /* a result */
};

struct exit_search {
	struct code_source *code;
	uint64_t address;
	bool is_return;
	bool passes_calls;
	size_t most_insns;
};

/* By running the code from an entry to the address. `interpreted` may be NULL. */
bool frame_exit_from_entry(const struct exit_search *search, uint64_t entry,
			   struct entry_registers *interpreted, struct frame_exit *out);
/* By running it from the address to a return, past any calls. */
bool frame_exit_from_return(const struct exit_search *search, struct frame_exit *out);
