/* What a perf.data file says about its recording, whether in its header or among its records. */
#pragma once

#include <linux/perf_event.h>

#include "base/array.h"
#include "base/cursor.h"
#include "base/names.h"
#include "log/records.h"

enum {
	PERFDATA_MOST_IDS = 1 << 22,
	PERFDATA_MOST_BUILD_IDS = 1 << 20,
};

enum perfdata_feature {
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OS_RELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_COMMAND_LINE = 11,
	FEATURE_EVENT_DESCRIPTIONS = 12,
	FEATURE_DIRECTORY = 24,
	FEATURE_CLOCK = 29,
};

struct perfdata_event {
	struct perf_event_attr attr;
	const char *name; /* NULL if the file gives none */
};

struct event_by_id {
	uint64_t key;
	uint32_t event;
};

struct build_id_by_path {
	uint32_t key; /* in metadata.names */
	struct object_id id;
};

struct metadata {
	ARRAY(struct perfdata_event) events;
	TABLE(struct event_by_id) events_by_id;
	TABLE(struct build_id_by_path) build_ids;
	struct names names;
	const char *host;
	const char *kernel;
	const char *arch;
	const char *command;	      /* perf's own command line */
	uint64_t unix_minus_clock_ns; /* turns a record's time into a date; 0 if unknown */
};

struct metadata metadata_empty(void);
void metadata_release(struct metadata *metadata);

/* attr may be shorter or longer than ours. ids are 64-bit numbers. */
MUST_CHECK struct error *metadata_add_event(struct metadata *metadata, struct cursor attr,
					    struct cursor ids);
/* A feature that is damaged counts as far as it reads. */
MUST_CHECK struct error *metadata_add_feature(struct metadata *metadata, uint64_t feature,
					      struct cursor contents);
bool metadata_uses_feature(uint64_t feature);
/* Takes any record of perf's own that describes the recording, and passes over the others. */
MUST_CHECK struct error *metadata_add_record(struct metadata *metadata, struct cursor record);

/* False if no event has this id. */
bool metadata_find_event(const struct metadata *metadata, uint64_t id, uint32_t *event);
/* Its kind is OBJECT_ID_NONE if the file lists none for path. */
MUST_CHECK struct error *metadata_find_build_id(struct metadata *metadata, const char *path,
						struct object_id *out);

/*
 * The end of perf's command line from the word that names this program, or NULL: the command line
 * of the workload that perf started. `program` is as PERF_RECORD_COMM gives it.
 */
const char *metadata_find_workload(const struct metadata *metadata, const char *program);

/* The error for a file with more than `most` of something. */
NEW_ERROR struct error *metadata_refuse_many(const char *what, int most);
