/* The frames of a thread that is blocked, read from outside: they cannot change until it runs. */
#pragma once

#include "inkernel/shared.h"
#include "runtime/python/codes.h"

/*
 * Gives the words that BPF would, and defines their code in `codes`, whose layout and memory it
 * uses. `runtime` is the address of _PyRuntime. `thread_pointer` is pthread_self(), or a little
 * more.
 */
MUST_CHECK struct error *python_read_frames(struct python_codes *codes, uint64_t runtime,
					    uint64_t thread_pointer, struct walk_payload *out);

/* The same for a thread of a running process. No words, unless it stays blocked with this sp. */
MUST_CHECK struct error *python_read_blocked(struct python_codes *codes, uint64_t runtime,
					     uint32_t tid, uint64_t sp, struct walk_payload *out);
