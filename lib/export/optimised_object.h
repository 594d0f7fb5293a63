/* What the profiles for optimisers share: the one program or library that they describe. */
#pragma once

#include "elf/symbols.h"
#include "export/export.h"
#include "profile/branch_counts.h"
#include "unwind/arch.h"

struct code_hit {
	uint64_t key; /* an offset */
	uint64_t samples;
};

struct optimised_function {
	uint64_t key; /* its offset */
	uint64_t address;
	uint64_t size;
	const char *name;      /* mangled */
	uint64_t weight;       /* samples, or runs if there are branch records */
	double unplaced_calls; /* estimated: those that no direct call accounts for */
};

struct optimised_insn {
	uint64_t offset;
	uint64_t end;
	uint64_t target; /* of a call, jump or branch; 0 if it is indirect */
	enum insn_flow flow;
	bool goes_on; /* to the next, at least at times */
	bool is_padding;
};

struct optimised_insns {
	ARRAY_MEMBERS(struct optimised_insn);
};

struct optimised_object {
	struct analysis *analysis;
	uint32_t id; /* the symbolizer's */
	const char *name;
	struct elf_file *file;
	const struct arch *arch; /* NULL unless it is x86-64 or arm64 */
	FILE *messages;
	/* Without branch records there are hits, and no edges or runs until they are estimated. */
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

/* Up to the first bytes that are no instruction. It needs `arch`. */
MUST_CHECK struct error *optimised_function_decode(const struct optimised_object *object,
						   const struct optimised_function *function,
						   struct optimised_insns *out);

/* Both formats end a name at a space, and give a meaning to some first characters. */
bool optimised_name_is_writable(const char *name);
/* Says what the profile is made from, and how much of the object's weight it lacks. */
void optimised_object_tell(const struct optimised_object *object, uint64_t used_weight,
			   const char *why_unused);
