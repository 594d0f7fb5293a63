#include "unwind/rule_set.h"

#include <xxhash.h>

struct error *rule_set_keep(struct rule_set *set, const struct unwind_rule *rule,
			    const struct unwind_rule **out)
{
	XXH128_hash_t hash = XXH3_128bits(rule, rule_size(rule));
	struct rule_hash key = { hash.low64, hash.high64 };
	struct kept_rule *kept;
	void *copy;

	TRY(TABLE_INTERN(&set->rules, key, &kept, NULL));
	if (!kept->rule) {
		TRY_ALLOC(copy = arena_alloc(&set->arena, rule_size(rule)));
		kept->rule = memcpy(copy, rule, rule_size(rule));
	}
	*out = kept->rule;
	return NULL;
}

void rule_set_release(struct rule_set *set)
{
	TABLE_RELEASE(&set->rules);
	arena_release(&set->arena);
	*set = (struct rule_set){ 0 };
}
