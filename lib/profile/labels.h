/*
 * What views sum by. A label is a function, an object or a line that frames belong to, or a
 * thread, process or CPU that samples do. A frame is named when it is first asked for.
 */
#pragma once

#include "profile/profile.h"

enum grouping {
	BY_FUNCTION,
	BY_OBJECT,
	BY_LINE,
	/* These label a whole sample. Its frames are then labelled by function. */
	BY_THREAD,
	BY_PROCESS,
	BY_CPU,
	GROUPINGS,
};

/* A word for each, and NULL. */
extern const char *const grouping_names[GROUPINGS + 1];

/* The enum profile_keys that a profile needs to be grouped so. */
unsigned grouping_keys(enum grouping by);

static inline bool grouping_is_of_samples(enum grouping by)
{
	return by >= BY_THREAD;
}

#define LABEL_NONE UINT32_MAX

/* Its strings are untrusted, and last as long as the labels and their catalog. */
struct label {
	const char *name;
	const char *object;   /* the last part of the path; "" if it has no object */
	const char *path;     /* of the object, or "" */
	const char *function; /* of a line that is in just one; otherwise NULL */
	const char *file;     /* of a line that is known; otherwise NULL */
	uint32_t line;
	uint32_t thread;    /* of a thread or process: one of the catalog's that belongs to it */
	enum grouping kind; /* GROUPINGS for a mark, such as "[stack cut]" */
	bool is_unresolved;
};

struct label_options {
	enum grouping by;
	/* Equal names are one label, whatever their objects, threads or files. */
	bool merges_namesakes;
	bool skips_inlines; /* even if the symbolizer would give them */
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

/* Innermost first: all but the last are inlined. At least one; valid until the next frame. */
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
/* The row of a flat table that an entry's own weight goes to. */
MUST_CHECK struct error *labels_of_self(struct labels *labels, const struct profile_entry *entry,
					uint32_t *id);
/* The mark for stacks that ended so, or LABEL_NONE if they reached the root. */
MUST_CHECK struct error *labels_of_stack_end(struct labels *labels, enum log_stack_end end,
					     uint32_t *id);
