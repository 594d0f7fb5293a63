/* All the objects of a recording, each opened once however many processes map it. */
#pragma once

#include "object/object.h"
#include "space/space.h"

struct objects;

/* With no files, the processes are running on this machine. */
MUST_CHECK struct error *objects_create(struct recorded_files *files, struct objects **out);
void objects_destroy(struct objects *objects);

/* For the files that running processes map from now on. It must outlive objects. */
void objects_supply_rules(struct objects *objects, struct rule_supplier *supplier);

bool objects_are_live(const struct objects *objects);

/* Turns a mapping of a file by process pid into one of its object, which is NULL for JIT code. */
MUST_CHECK struct error *objects_for_file(struct objects *objects, const struct file_origin *origin,
					  uint32_t pid, struct mapping *out);
/* The one that stands for a process's generated code. */
MUST_CHECK struct error *objects_for_jit(struct objects *objects, struct process *process,
					 struct object **out);
/* One that has no file and is never swept: the kernel, a module. */
MUST_CHECK struct error *objects_add_lasting(struct objects *objects,
					     const struct log_object *described,
					     struct object **out);
/* The one that stands for addresses in no mapping. */
struct object *objects_unknown(const struct objects *objects);

/* A descriptor for the file behind a mapping, or -1. */
int objects_open_mapped(struct objects *objects, const struct file_origin *origin);
/* If descriptors are short, closes some that can be opened again. */
void objects_make_room(struct objects *objects);
/* Prints an indented line for each kind of file that could not be read, with the cure. */
void objects_warn(const struct objects *objects, FILE *stream);

/* Enough have come since the last sweep to make another worth while. */
bool objects_need_sweep(const struct objects *objects);
/*
 * Closes the files of the objects that no process in space maps. Frees those of them that have not
 * been wanted since the last sweep, but for a few of the latest.
 */
void objects_sweep(struct objects *objects, const struct space *space);
/* How many objects all sweeps have freed. */
uint64_t objects_freed_count(const struct objects *objects);
