/*
 * One numbering for the events, threads, objects, frames and stacks of any number of segments and
 * logs. Everything is interned, so it grows with what is distinct and not with time.
 * Ids stay valid as long as the catalog. Pointers to rows are valid until the next block is added.
 */
#pragma once

#include "base/names.h"
#include "log/reader.h"
#include "profile/folding.h"
#include "profile/pattern.h"
#include "profile/siblings.h"
#include "symbol/symbolizer.h"

struct catalog_recording {
	uint64_t id;
	struct log_header header; /* a copy; its events are numbered as in the log */
	struct log_totals totals; /* of its newest block */
};

struct catalog_thread {
	const char *name; /* these two are interned */
	const char *process_name;
	const char *command_line; /* of the process, the newest that was logged; "" if unknown */
	uint32_t pid;
	uint32_t tid;
	uint32_t recording;
	uint32_t first_of_name; /* the first thread that had this name */
};

/*
 * As in a log: a parent has a lower id, and ids below LOG_FIRST_NODE are roots without a frame.
 * All callers of a guessed frame are marked LOG_FRAME_GUESS too, as they were found through it.
 */
struct catalog_node {
	uint32_t parent;
	uint32_t frame;
	uint16_t depth; /* frames from the root to here */
	uint16_t end;	/* the enum log_stack_end at the root */
};

struct catalog_recording_row {
	uint64_t key;
	struct catalog_recording recording;
};

struct catalog_thread_row {
	struct catalog_thread_key {
		WITHOUT_PADDING(const char *name; const char *process_name; uint32_t pid;
				uint32_t tid; uint64_t recording;)
	} key;
	struct catalog_thread thread;
};

struct catalog_frame_row {
	struct log_frame key; /* with the symbolizer's object */
};

struct catalog_attribute_row {
	struct log_attribute key; /* with the catalog's frames, and interned strings */
};

struct catalog_thread_name {
	const char *key;
	uint32_t first_thread;
};

struct catalog_guessed_copy {
	uint32_t key; /* a node */
	uint32_t copy;
};

/* The log has the first. profile/live_heap.h makes the samples of the others. */
enum heap_event {
	HEAP_ALLOCATED,
	HEAP_LIVE,
	/* Only if catalog->counts_heap_objects. Periods are in parts of an object. */
	HEAP_ALLOCATED_OBJECTS,
	HEAP_LIVE_OBJECTS,
	HEAP_EVENTS,
};

enum {
	HEAP_OBJECT_PARTS = 1024
};

struct catalog {
	struct symbolizer *symbolizer; /* it holds the objects */
	/* Matched by name across logs. A name that one log has twice becomes NAME#2. */
	ARRAY(struct log_event) events;
	/* By event: "cycles" for perf's "cpu_core/cycles/" and "cpu_atom/cycles/"; else NULL. */
	const char *hybrid_names[LOG_MOST_EVENTS];
	struct log_event_count event_counts[LOG_MOST_EVENTS]; /* by event, summed */
	bool has_heap;
	bool counts_heap_objects; /* set it before the first block */
	uint32_t heap_events[HEAP_EVENTS];
	TABLE(struct catalog_recording_row) recordings;
	TABLE(struct catalog_thread_row) threads;
	union {
		TABLE_MEMBERS(struct catalog_frame_row);
		const struct log_frame *rows; /* the same as a plain array */
	} frames;
	ARRAY(struct catalog_node) nodes;
	TABLE(struct catalog_attribute_row) attributes; /* forgotten with the frames */
	uint32_t stack_epoch; /* how often frames and nodes were forgotten */
	/* The functions that labels leave out, or NULL. A stack filter sets it. */
	const struct name_patterns *hidden;
	struct siblings siblings; /* the nodes that do not directly follow their parent */
	TABLE(struct catalog_thread_name) thread_names;
	TABLE(struct catalog_guessed_copy) guessed_copies;
	bool keeps_runtime_frames;
	bool folds;			   /* it does not keep them, and has managed code */
	ARRAY(struct folded_stack) folded; /* by node */
	struct names names;
	struct arena arena;
};

MUST_CHECK struct error *catalog_create(const struct symbolizer_options *options,
					struct catalog **out);
void catalog_destroy(struct catalog *catalog);
DEFINE_AUTO(catalog)

struct sample_list {
	ARRAY_MEMBERS(struct log_sample);
};

struct id_map {
	ARRAY_MEMBERS(uint32_t);
};

/* The state of one source that is being added to a catalog. All zeroes is a new one. */
struct catalog_input {
	/* Of the latest block, with the catalog's ids. The caller may change them. */
	struct sample_list samples;
	ARRAY(struct log_attribute_ref) attribute_refs; /* of those samples */
	/* Left to profile/live_heap.h: samples of heap-live that end, dated at their end. */
	struct sample_list heap_ends;
	uint32_t recording;
	/* From the ids of the current segment to the catalog's. */
	struct id_map events, objects, threads, frames, nodes, attributes;
};

void catalog_input_release(struct catalog_input *input);

/* Takes each block of a source in order. A source that is rewound gets the same ids again. */
MUST_CHECK struct error *catalog_add_block(struct catalog *catalog, struct catalog_input *input,
					   const struct log_block *block);

/* Finds or adds the node for a frame that `parent` calls. The nodes may move. */
MUST_CHECK struct error *catalog_add_node(struct catalog *catalog, uint32_t parent, uint32_t frame,
					  uint32_t *id);

/* The stretch of the clock that the blocks so far cover. Both are 0 if no log has a date. */
void catalog_span(const struct catalog *catalog, uint64_t *first_unix_ns, uint64_t *last_unix_ns);

/* Whether an event's samples are stretches of time off the CPU, each dated at its start. */
bool catalog_event_is_wait(const struct catalog *catalog, uint32_t event);

static inline bool catalog_event_is_heap(const struct catalog *catalog, uint32_t event,
					 enum heap_event which)
{
	return catalog->has_heap && event == catalog->heap_events[which];
}

/* The event in the logs that this one is, or is derived from. */
static inline uint32_t catalog_logged_event(const struct catalog *catalog, uint32_t event)
{
	return catalog_event_is_heap(catalog, event, HEAP_LIVE)
		       ? catalog->heap_events[HEAP_ALLOCATED]
		       : event;
}

/* Invalidates the ids of all frames and nodes. The next block must start a segment. */
void catalog_forget_stacks(struct catalog *catalog);

static inline const struct catalog_recording *catalog_recording(const struct catalog *catalog,
								uint32_t id)
{
	return &catalog->recordings.items[id].recording;
}

static inline const struct catalog_thread *catalog_thread(const struct catalog *catalog,
							  uint32_t id)
{
	return &catalog->threads.items[id].thread;
}

static inline const struct log_frame *catalog_frame(const struct catalog *catalog, uint32_t id)
{
	return &catalog->frames.items[id].key;
}

static inline const struct log_attribute *catalog_attribute(const struct catalog *catalog,
							    uint32_t id)
{
	return &catalog->attributes.items[id].key;
}

/* Innermost first: `for (id = stack; id >= LOG_FIRST_NODE; id = catalog_node(c, id)->parent)`. */
static inline const struct catalog_node *catalog_node(const struct catalog *catalog, uint32_t id)
{
	return &catalog->nodes.items[id];
}
