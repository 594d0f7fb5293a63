/* The outputs of FreeBSD's pmcstat, in its layouts. */
#pragma once

#include "export/series.h"
#include "export/sites.h"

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

/* -m: a sample's address, and the name, start and end of its function. */
MUST_CHECK struct error *pmcstat_address_write(struct sites *sites, uint32_t stack, FILE *stream);
/* -a: a sample's frames with their lines. The sites must have SYMBOL_LINES. */
MUST_CHECK struct error *pmcstat_lines_write(struct sites *sites, const struct catalog *catalog,
					     uint32_t stack, FILE *stream);

/* A log as text. Set the first three members, and pass each block. */
struct pmcstat_dump {
	const struct catalog *catalog;
	struct sites *sites;
	FILE *stream;
	size_t recordings, objects; /* that have been described */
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

/* All zeroes is an empty one. */
struct pmcstat_statistics {
	uint64_t counts[PMCSTAT_STATISTICS];
};

/* Adds the samples of profile, all of whose catalog's objects are counted afresh. */
MUST_CHECK struct error *pmcstat_statistics_add(struct pmcstat_statistics *statistics,
						const struct profile *profile);
void pmcstat_statistics_write(const struct pmcstat_statistics *statistics, bool shows_zeroes,
			      FILE *stream);
