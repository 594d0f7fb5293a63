/*
 * The code sites that have a rule from a table, or are roots, for other threads to look up without
 * a lock. One thread adds to them. A site never changes once it is there.
 */
#pragma once

#include "unwind/code.h"

struct shared_sites;

MUST_CHECK struct error *shared_sites_create(struct shared_sites **out);
void shared_sites_destroy(struct shared_sites *sites);

/* Sets *is_new if the site is of such a kind, was missing, and found room. Copies its rule. */
MUST_CHECK struct error *shared_sites_add(struct shared_sites *sites, const struct code_site *site,
					  bool is_return, bool *is_new);
/* Completes a site from its object and offset. Safe from any thread. */
bool shared_sites_find(const struct shared_sites *sites, bool is_return, struct code_site *site);

bool shared_sites_are_full(const struct shared_sites *sites);
/* No other thread may use them meanwhile. Needed after any of their objects has been freed. */
void shared_sites_clear(struct shared_sites *sites);
