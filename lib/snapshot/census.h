/* How often each thread was seen with each stack, and in which state. */
#pragma once

#include "base/names.h"
#include "snapshot/capture.h"

struct census_frame {
	struct object *object;
	uint64_t offset;
	uint64_t flags;
};

/* As in a log: a stack is its innermost node, and ids below LOG_FIRST_NODE are its end. */
struct census_node {
	uint32_t caller;
	uint32_t frame;
};

struct sighting_key {
	uint32_t stack;
	uint32_t tid;
	uint32_t thread_name;
	uint32_t state;
};

struct sighting {
	struct sighting_key key;
	uint64_t count;
};

struct census {
	struct table frames;
	struct table nodes; /* a node's id is its row's plus LOG_FIRST_NODE */
	struct table sightings;
	struct names thread_names;
	uint64_t total;
};

struct census census_empty(void);
void census_release(struct census *census);

/* Keeps one frame more than depth, to show that there were more. */
MUST_CHECK struct error *census_add(struct census *census, uint32_t tid, const char *thread_name,
				    const struct capture *capture, size_t depth);
