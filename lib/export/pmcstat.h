/*
 * The outputs of FreeBSD's pmcstat, in its layouts. These have no way to mark a caller as guessed,
 * so a stack ends before the first such frame.
 */
#pragma once

#include "export/series.h"
#include "profile/labels.h"

enum pmcstat_naming {
	PMCSTAT_NAMES,
	PMCSTAT_OFFSETS,   /* NAME+0xOFFSET */
	PMCSTAT_ADDRESSES, /* 0xADDRESS */
};

struct pmcstat_graph {
	const struct series *series;
	uint32_t depth;
	enum pmcstat_naming naming;
};

/* -G: for each event, trees from the sampled functions to their callers. */
MUST_CHECK struct error *pmcstat_graph_write(const struct pmcstat_graph *graph, FILE *stream);

/* The labels that the functions below take. */
static inline struct label_options pmcstat_label_options(bool with_lines)
{
	return (struct label_options){ .keeps_places = true,
				       .with_lines = with_lines,
				       .skips_inlines = !with_lines };
}

/* Whether a node of the catalog is a frame, and a proved one. */
static inline bool pmcstat_shows_node(const struct catalog *catalog, uint32_t node)
{
	return node >= LOG_FIRST_NODE &&
	       !(catalog_frame(catalog, catalog_node(catalog, node)->frame)->flags &
		 LOG_FRAME_GUESS);
}

/* -m: a sample's address, and the name, start and end of its function. */
MUST_CHECK struct error *pmcstat_address_write(struct labels *labels, uint32_t stack, FILE *stream);
/* -a: a sample's frames with their lines. The labels need with_lines. */
MUST_CHECK struct error *pmcstat_lines_write(struct labels *labels, const struct catalog *catalog,
					     uint32_t stack, FILE *stream);

/* A log as text. Set the first three members, and pass each block. */
struct pmcstat_dump {
	const struct catalog *catalog;
	struct labels *labels;
	FILE *stream;
	size_t recordings, objects; /* how many have been written */
	uint64_t lost;
};

MUST_CHECK struct error *pmcstat_dump_block(struct pmcstat_dump *dump,
					    const struct catalog_input *input,
					    const struct log_block *block);

enum pmcstat_statistic {
	PMCSTAT_OBJECTS_READ,
	PMCSTAT_OBJECTS_NOT_ELF,
	PMCSTAT_OBJECTS_MISSING,
	PMCSTAT_SAMPLES,
	PMCSTAT_UNCLAIMED,
	PMCSTAT_UNKNOWN_OBJECT,
	PMCSTAT_UNKNOWN_FUNCTION,
	PMCSTAT_DUBIOUS_FRAMES,
	PMCSTAT_STATISTICS,
};

/* Starts zeroed. */
struct pmcstat_statistics {
	uint64_t counts[PMCSTAT_STATISTICS];
};

/* Adds the profile's samples to the counts, and recounts the objects of its catalog. */
MUST_CHECK struct error *pmcstat_statistics_add(struct pmcstat_statistics *statistics,
						const struct profile *profile);
void pmcstat_statistics_write(const struct pmcstat_statistics *statistics, bool shows_zeroes,
			      FILE *stream);
