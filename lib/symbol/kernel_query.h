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

/*
 * Leaves out->name NULL unless the address is in a function of the kernel proper. Of several names
 * for one function, it gives the one that the kernel's own backtraces use. Names last as long as
 * query.
 */
MUST_CHECK struct error *kernel_query_find(struct kernel_query *query, uint64_t address,
					   struct elf_symbol *out);
