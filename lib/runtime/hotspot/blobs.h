/* The code cache: which blob of code was at an address at the time of a sample. */
#pragma once

#include "base/table.h"
#include "runtime/hotspot/epochs.h"
#include "runtime/hotspot/exits.h"

enum {
	MOST_CODE_HEAPS = 8,
	MOST_SITE_EXITS = 2,
	LONGEST_BLOB_NAME = 96,
};

enum hotspot_site_kind {
	SITE_INTERPRETED,
	SITE_INTERPRETER_ENTRY, /* its frame is being built */
	SITE_COMPILED,
	SITE_STUB,
};

/* What is known about one address in a blob. sites.c fills it in. */
struct hotspot_site {
	uint32_t key; /* twice its offset in the blob, plus 1 for a return address */
	uint8_t kind;
	uint8_t exit_count;
	bool is_described; /* false while a name is in doubt */
	bool follows_call;
	bool has_scope; /* the compiler lists it as a place where the method can be stopped */
	struct frame_exit exits[MOST_SITE_EXITS]; /* the first that leads to a caller holds */
	struct frame_value method;		  /* for SITE_INTERPRETER_ENTRY */
	uint32_t first_place, place_count;	  /* in the blob's places, innermost first */
};

/* What tells one blob from another at the same address. */
struct blob_identity {
	uint64_t name;
	uint32_t size;
	uint32_t compile_id; /* 0 unless it is an nmethod: a compiled method or a native wrapper */
};

struct hotspot_blob {
	struct blob_identity identity;
	uint64_t address;
	struct code_extent code;
	int32_t frame_bytes;
	bool is_nmethod;
	char name[LONGEST_BLOB_NAME];
	uint64_t running_epoch; /* it has run in this epoch or a later one */
	struct hotspot_reading last_seen;

	/* Of an nmethod, copied since they may be freed. */
	uint64_t method, entry, frame_complete, deopt_handlers[2];
	int32_t original_pc_offset;
	bool is_osr;
	struct cursor instructions, pcs, scopes, metadata;
	uint8_t *copies;

	TABLE(struct hotspot_site) sites;
	ARRAY(struct managed_place) places;
};

struct code_heap {
	uint64_t low, high;
	uint64_t segment_map;
	unsigned segment_bits;
};

struct listed_blob {
	uint64_t address;
	struct hotspot_blob *blob;
};

struct hotspot_blobs {
	const struct hotspot_epochs *epochs;
	struct code_heap heaps[MOST_CODE_HEAPS];
	size_t heap_count;
	ARRAY(struct listed_blob) known; /* in order of address */
	size_t size_bytes; /* that have been allocated since they were last released */
};

void hotspot_blobs_start(struct hotspot_blobs *blobs, const struct hotspot_epochs *epochs);
/* Forgets all blobs, and can still be used. */
void hotspot_blobs_release(struct hotspot_blobs *blobs);

/* NULL for an address outside the code cache. */
const struct code_heap *hotspot_heap_at(const struct hotspot_blobs *blobs, uint64_t address);
/* *out is valid until the next call, and NULL unless it is sure to have been there. */
MUST_CHECK struct error *hotspot_blob_at(struct hotspot_blobs *blobs, uint64_t address,
					 struct hotspot_blob **out);
