/* One copy of each distinct rule. A few hundred serve a whole program, and so stay in the cache. */
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "unwind/rule.h"

struct rule_hash {
	WITHOUT_PADDING(uint64_t low; uint64_t high;)
};

struct kept_rule {
	struct rule_hash key;
	const struct unwind_rule *rule;
};

/* All zeroes is an empty set. */
struct rule_set {
	TABLE(struct kept_rule) rules;
	struct arena arena;
};

/* Gives the set's copy of a rule, which lasts until the set is released. */
MUST_CHECK struct error *rule_set_keep(struct rule_set *set, const struct unwind_rule *rule,
				       const struct unwind_rule **out);
/* The set can be used again. */
void rule_set_release(struct rule_set *set);
