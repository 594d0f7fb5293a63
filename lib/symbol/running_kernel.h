/* Names for addresses in the kernel of this machine, its modules and its BPF programs. */
#pragma once

#include "base/error.h"
#include "log/records.h"

/* What /proc/kallsyms gives as the module of BPF programs. */
#define BPF_MODULE "bpf"

struct running_kernel;

/*
 * Reads nothing yet. /proc/kallsyms is slow, so it is read on first use and only as far as needed.
 */
MUST_CHECK struct error *running_kernel_create(struct running_kernel **out);
void running_kernel_destroy(struct running_kernel *kernel);
DEFINE_AUTO(running_kernel)

/* Its pointers last until the next call. */
struct kernel_place {
	struct log_object object;
	uint64_t base;	  /* the address that the object's offsets count from */
	const char *name; /* the function, or NULL */
	uint64_t start;	  /* the function's address */
	uint64_t size;
};

/* Always gives an object; where addresses are hidden, that is the kernel with a base of 0. */
MUST_CHECK struct error *running_kernel_find(struct running_kernel *kernel, uint64_t address,
					     struct kernel_place *out);
/*
 * Grows when a module or a BPF program has been loaded or unloaded, after which only the places of
 * the kernel proper still hold. It looks at most every 10 ms.
 */
uint64_t running_kernel_revision(struct running_kernel *kernel);

/* Addresses may be used again, so each BPF program is an object, known by its name and tag. */
struct kernel_place kernel_place_of_bpf(const char *name, uint64_t start, uint64_t size);

/* Once an address has been looked up: why no address has a name, with the cure; or NULL. */
const char *running_kernel_why_nameless(const struct running_kernel *kernel);

/* The build id of the running kernel, or of the loaded module of that name; or OBJECT_ID_NONE. */
struct object_id running_kernel_id(const char *module);
