/* A catalog's frames with their addresses, functions and lines, each resolved once. */
#pragma once

#include "profile/labels.h"

#define SITE_NO_OBJECT UINT32_MAX

/* Strings are untrusted, last as long as the sites, and are the same pointer if equal. */
struct site_function {
	const char *name;
	const char *file; /* or NULL */
	uint64_t object;  /* the symbolizer's, or SITE_NO_OBJECT; this wide to leave no padding */
	const char *mangled_name; /* or NULL */
};

struct site_level {
	uint32_t function;
	uint32_t line; /* or 0 */
};

/* A frame, or a root of stacks. A root has one level, a mark such as "[stack cut]", or none. */
struct site {
	const struct site_level *levels; /* innermost first: all but the last are inlined */
	uint32_t level_count;
	uint32_t id; /* below sites_count */
	uint32_t object;
	bool is_unresolved;
	bool is_return;
	uint64_t offset;
	uint64_t address; /* link-time, like function_address */
	uint64_t function_address;
	uint64_t function_size;
	uint64_t generation; /* the symbolizer's, when it was resolved */
};

struct sites;

/* The catalog must outlive the sites, and may go on growing. */
MUST_CHECK struct error *sites_create(const struct catalog *catalog, enum symbol_detail detail,
				      struct sites **out);
void sites_destroy(struct sites *sites);
DEFINE_AUTO(sites)

size_t sites_count(const struct sites *sites);
/* The site of one of the catalog's nodes or roots. It lasts as long as the sites. */
MUST_CHECK struct error *sites_of_node(struct sites *sites, uint32_t node, const struct site **out);

/* Functions are numbered from 0. The pointer holds until the next site is resolved. */
size_t sites_function_count(const struct sites *sites);
const struct site_function *sites_function(const struct sites *sites, uint32_t id);
/* "" for SITE_NO_OBJECT. */
const char *sites_object_path(const struct sites *sites, uint32_t object);

/* An address within the instruction: for a return address, within the call before it. */
static inline uint64_t site_instruction(const struct site *site)
{
	return site->address - site->is_return;
}
