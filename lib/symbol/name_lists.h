/* Names from text files, for recordings that carry none: kallsyms and perf-PID.map. */
#pragma once

#include "base/text.h"
#include "symbol/jit_map.h"
#include "symbol/kallsyms.h"
#include "symbol/search.h"

/* What all objects share. All zeroes is a start. */
struct kernel_lists {
	struct kallsyms *given;	  /* by the user */
	struct kallsyms *running; /* if this machine runs the recorded kernel */
	bool has_sought_running;
};

MUST_CHECK struct error *kernel_lists_read_given(struct kernel_lists *lists, const char *path);
void kernel_lists_release(struct kernel_lists *lists);

/* What one object has found. All zeroes is a start. */
struct name_list {
	bool was_sought;
	struct jit_history jit;
	struct kallsyms *own_copy;
	struct kallsyms *kernel; /* own_copy, or one of the shared lists */
	uint64_t base;
	struct module_name module;
};

MUST_CHECK struct error *name_list_seek(struct name_list *list, struct kernel_lists *lists,
					struct search *search, const struct log_object *object);
void name_list_release(struct name_list *list);

/* out->address is an offset in the object. Leaves out->name NULL if there is no function. */
MUST_CHECK struct error *name_list_find(struct name_list *list, uint64_t offset,
					struct elf_symbol *out);
