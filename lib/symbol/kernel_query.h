/*
 * Asks the running kernel for the function at one address, through a BPF program that prints it
 * with %pS. That takes microseconds and no memory, where /proc/kallsyms takes tens of milliseconds
 * and megabytes.
 */
#pragma once

#include "elf/symbols.h"

struct kernel_query;

/* Sets *out to NULL without CAP_BPF and CAP_PERFMON, and before Linux 5.13. */
MUST_CHECK struct error *kernel_query_create(struct kernel_query **out);
void kernel_query_destroy(struct kernel_query *query);
DEFINE_AUTO(kernel_query)

enum kernel_answer {
	KERNEL_ANSWER_FUNCTION, /* of the kernel proper */
	KERNEL_ANSWER_BPF,	/* a program or a trampoline */
	KERNEL_ANSWER_NOTHING,	/* the address has no name */
	KERNEL_ANSWER_UNSURE,	/* look in /proc/kallsyms, as for a module */
};

/*
 * *out is valid for the first two answers, until the next call. Of several names for one function,
 * it has the one that the kernel's own backtraces use.
 */
MUST_CHECK struct error *kernel_query_find(struct kernel_query *query, uint64_t address,
					   enum kernel_answer *answer, struct elf_symbol *out);
