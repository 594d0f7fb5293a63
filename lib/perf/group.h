/* Fits a list's groups to the machine: to its kinds of core, and to the rules for top-down. */
#pragma once

#include "perf/event.h"

/*
 * For the last group in the list, which starts at `first` and may be one event:
 * - drops the encodings for a kind of core that lacks a member, and sets lacks_some_cpus;
 * - makes `slots` the leader of top-down metrics, and adds it if it was not named.
 */
MUST_CHECK struct error *group_fit(struct event_list *list, size_t first);

/* A core has one counter for slots, so groups of metrics are joined instead of multiplexed. */
void groups_share_slots(struct event_list *list);
