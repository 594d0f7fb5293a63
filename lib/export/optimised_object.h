/* What the profiles for optimisers share: the one program or library that they describe. */
#pragma once

#include "elf/symbols.h"
#include "export/export.h"
#include "profile/branch_counts.h"

struct code_hit {
	uint64_t key; /* an offset */
	uint64_t samples;
};

struct optimised_function {
	uint64_t key; /* its offset */
	uint64_t address;
	uint64_t size;
	const char *name; /* mangled */
	uint64_t weight;  /* samples, or runs if there are branch records */
};

struct optimised_object {
	struct analysis *analysis;
	uint32_t id; /* the symbolizer's */
	const char *name;
	struct elf_file *file;
	FILE *messages;
	/* Either the branch records or the hits are used, and the others are empty. */
	bool has_branches;
	struct branch_edges edges; /* of all objects */
	struct branch_runs runs;
	TABLE(struct code_hit) hits;
	TABLE(struct optimised_function)
	functions;	 /* those that have a name and were seen to run */
	uint64_t weight; /* also of code in no known function */
};

/* Reads the sources. It is an error if the object was not sampled or its file is not found. */
MUST_CHECK struct error *optimised_object_load(const struct export_options *options,
					       struct optimised_object *out);
void optimised_object_release(struct optimised_object *object);

/* Both formats end a name at a space, and give a meaning to some first characters. */
bool optimised_name_is_writable(const char *name);
/* Says what the profile is made from, and how much of the object's weight it lacks. */
void optimised_object_tell(const struct optimised_object *object, uint64_t used_weight,
			   const char *why_unused);
