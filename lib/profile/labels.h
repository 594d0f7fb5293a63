/*
 * What views sum by. A label is a function, an object or a line that frames belong to, or a
 * thread, process or CPU that samples do. This is the one cache from frames to names: a frame is
 * resolved when it is first asked for.
 */
#pragma once

#include "profile/profile.h"

enum grouping {
	BY_FUNCTION,
	BY_OBJECT,
	BY_LINE,
	BY_THREAD,
	BY_PROCESS,
	BY_CPU,
	BY_COMMAND, /* all processes of one name */
	BY_ADDRESS,
	GROUPINGS,
};

/* A word for each, and NULL. */
extern const char *const grouping_names[GROUPINGS + 1];

/* The enum profile_keys that a profile needs to be grouped so. */
unsigned grouping_keys(enum grouping by);

/* These label a whole sample. Its frames are then labelled by function. */
static inline bool grouping_is_of_samples(enum grouping by)
{
	return by == BY_THREAD || by == BY_PROCESS || by == BY_CPU || by == BY_COMMAND;
}

#define LABEL_NONE UINT32_MAX
#define LABEL_NO_OBJECT UINT32_MAX
/* Ends the name of a caller that is not proved, in every output. */
#define LABEL_GUESS_MARK " [guessed]"

/* Its strings are untrusted, and last as long as the labels and their catalog. */
struct label {
	const char *name;
	const char *unmarked_name; /* the same without LABEL_GUESS_MARK */
	const char *object;	   /* the last part of the path; "" if it has no object */
	const char *path;	   /* of the object, or "" */
	const char *function;	   /* of a line or address that is in just one; otherwise NULL */
	const char *file;	   /* of a known line, or of a function that has places; or NULL */
	const char *mangled_name;  /* of a function that was seen not inlined; otherwise NULL */
	uint64_t address;	   /* of an address: the link-time one */
	uint32_t line;
	uint32_t object_id; /* the symbolizer's, or LABEL_NO_OBJECT */
	uint32_t thread;    /* of a thread or process: one of the catalog's that belongs to it */
	enum grouping kind; /* GROUPINGS for a mark, such as "[stack cut]" */
	bool is_unresolved;
	bool is_guess;
};

struct label_options {
	enum grouping by;
	/* Equal names are one label, whatever their objects, threads or files. */
	bool merges_equal_names;
	bool skips_inlines; /* even if the symbolizer would give them */
	bool keeps_hidden;  /* also the functions that --hide names */
	/* For labels_place_of_node. Each build of an object then has labels of its own. */
	bool keeps_places;
	bool with_lines; /* places have lines, and functions are kept apart by source file */
};

struct labels;

/* The catalog must outlive the labels, and may go on growing. */
MUST_CHECK struct error *labels_create(const struct catalog *catalog, struct label_options options,
				       struct labels **out);
void labels_destroy(struct labels *labels);
DEFINE_AUTO(labels)

enum grouping labels_grouping(const struct labels *labels);
/* Labels are numbered from 0 and keep their numbers. The pointer holds until one is added. */
size_t labels_count(const struct labels *labels);
const struct label *labels_get(const struct labels *labels, uint32_t id);

/* Whether a PATTERN (profile/pattern.h) matches a label's function or object. */
bool labels_match(const struct labels *labels, uint32_t id, const char *pattern);

/*
 * Whether a label is in the kernel, libc or the like, and not in the program or its own libraries.
 */
bool labels_is_system(const struct labels *labels, uint32_t id);

/* At least one label, innermost first: all but the last are inlined. Valid until the next call. */
struct label_chain {
	const uint32_t *ids;
	size_t count;
};

/* A frame that was unresolved is named afresh once the catalog has more symbols. */
MUST_CHECK struct error *labels_of_frame(struct labels *labels, uint32_t frame,
					 struct label_chain *out);
/* The thread, process or CPU of an entry, as `by` says. */
MUST_CHECK struct error *labels_of_sample(struct labels *labels, enum grouping by,
					  const struct profile_entry *entry, uint32_t *id);
/*
 * The row of a flat table that an entry's own weight goes to: its innermost function, or for a
 * wait the nearest one that says what was waited for (profile/wait_frames.h).
 */
MUST_CHECK struct error *labels_of_self(struct labels *labels, const struct profile_entry *entry,
					uint32_t *id);
/* How a wait's stack blocked: its call into libc, or else the kernel's function; or LABEL_NONE. */
MUST_CHECK struct error *labels_of_wait_call(struct labels *labels, uint32_t stack, uint32_t *id);
/* The mark for stacks that ended so, or LABEL_NONE if they reached the root. */
MUST_CHECK struct error *labels_of_stack_end(struct labels *labels, enum log_stack_end end,
					     uint32_t *id);

struct place_level {
	uint32_t label;
	uint32_t line; /* or 0 */
};

/* Where a frame is in the code. A root of stacks has one level, a mark, or none. */
struct frame_place {
	const struct place_level *levels; /* innermost first: all but the last are inlined */
	uint32_t level_count;
	uint32_t id;	 /* below labels_place_count */
	uint32_t object; /* the symbolizer's, or LABEL_NO_OBJECT */
	bool is_unresolved;
	bool is_return;
	bool is_guess;
	uint64_t offset;
	uint64_t address; /* link-time, like function_address */
	uint64_t function_address;
	uint64_t function_size;
};

size_t labels_place_count(const struct labels *labels);
/* Of one of the catalog's nodes or roots. Needs keeps_places, and lasts as long as the labels. */
MUST_CHECK struct error *labels_place_of_node(struct labels *labels, uint32_t node,
					      const struct frame_place **out);

/* An address within the instruction: for a return address, within the call before it. */
static inline uint64_t frame_place_instruction(const struct frame_place *place)
{
	return place->address - place->is_return;
}
