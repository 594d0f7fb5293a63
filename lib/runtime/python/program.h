/* Loads frames.bpf.c ahead of the program that walks native stacks, and serves its maps. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "runtime/python/shared.h"

struct sampler_hooks;
struct python_program;

/* `hooks` are those of the kernel walker. */
MUST_CHECK struct error *python_program_create(struct sampler_hooks *hooks,
					       struct python_program **out);
void python_program_destroy(struct python_program *program);

MUST_CHECK struct error *python_program_put(struct python_program *program,
					    const struct python_space_key *key,
					    const struct python_space *space);
void python_program_remove(struct python_program *program, const struct python_space_key *key);

typedef struct error *python_visitor(void *context, struct cursor definition);

/*
 * Visits the definitions that have come since the last call. Without any, it makes no system call.
 */
MUST_CHECK struct error *python_program_drain(struct python_program *program, python_visitor *visit,
					      void *context);
