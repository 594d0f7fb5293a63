/* Names for addresses in the kernel of this machine, its modules and its BPF programs. */
#pragma once

#include "base/error.h"
#include "log/records.h"

struct running_kernel;

/* Reads nothing yet: /proc/kallsyms is slow, so it is read on first use and only as far as needed.
 */
MUST_CHECK struct error *running_kernel_create(struct running_kernel **out);
void running_kernel_destroy(struct running_kernel *kernel);
DEFINE_AUTO(running_kernel)

struct kernel_place {
	const struct log_object *object; /* one lasting pointer for each object */
	uint64_t base;			 /* the address that its offsets count from */
	const char *name;		 /* the function, or NULL */
	uint64_t start;			 /* the function's address */
	uint64_t size;
};

/* Always gives an object; where addresses are hidden, that is the kernel with a base of 0. */
MUST_CHECK struct error *running_kernel_find(struct running_kernel *kernel, uint64_t address,
					     struct kernel_place *out);

/* The build id of the running kernel, or of the loaded module of that name; or OBJECT_ID_NONE. */
struct object_id running_kernel_id(const char *module);
