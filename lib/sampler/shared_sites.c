#include "sampler/shared_sites.h"

#include <stdatomic.h>

#include "unwind/rule_set.h"

enum {
	/* A sample can fall on any instruction, but far fewer of them follow a call. */
	INTERRUPTED_BITS = 19,
	RETURN_BITS = 17,
};

struct shared_site {
	_Atomic(struct object *) object; /* NULL in an empty slot; it is written last */
	const struct unwind_rule *rule;
	uint32_t offset;
	enum code_kind kind;
};

/* Two hash tables, which are never more than half full. */
struct shared_sites {
	size_t counts[2]; /* by is_return */
	struct rule_set rules;
	struct shared_site interrupted[1 << INTERRUPTED_BITS];
	struct shared_site returns[1 << RETURN_BITS];
};

struct error *shared_sites_create(struct shared_sites **out)
{
	TRY_ALLOC(*out = calloc(1, sizeof(**out)));
	return NULL;
}

void shared_sites_destroy(struct shared_sites *sites)
{
	if (sites)
		rule_set_release(&sites->rules);
	free(sites);
}

static unsigned slot_bits(bool is_return)
{
	return is_return ? RETURN_BITS : INTERRUPTED_BITS;
}

/* The slot that holds the site, or else the empty one where it belongs. */
static size_t find_slot(const struct shared_sites *sites, const struct code_site *site,
			bool is_return, bool *is_there)
{
	const struct shared_site *slots = is_return ? sites->returns : sites->interrupted;
	unsigned bits = slot_bits(is_return);
	size_t slot = (site->offset + (uintptr_t)site->object) * 0x9e3779b97f4a7c15 >> (64 - bits);

	for (;; slot = (slot + 1) & ((1U << bits) - 1)) {
		const struct object *object =
			atomic_load_explicit(&slots[slot].object, memory_order_acquire);

		*is_there = object == site->object && slots[slot].offset == site->offset;
		if (*is_there || !object)
			return slot;
	}
}

static bool is_full(const struct shared_sites *sites, bool is_return)
{
	return sites->counts[is_return] >= 1U << (slot_bits(is_return) - 1);
}

static bool can_be_shared(const struct code_site *site)
{
	if (site->kind == CODE_UNMAPPED || site->kind == CODE_GENERATED ||
	    site->offset > UINT32_MAX)
		return false;
	return site->rule || site->kind == CODE_ROOT || site->kind == CODE_COROUTINE_ROOT ||
	       site->kind == CODE_SIGNAL_RETURN;
}

struct error *shared_sites_add(struct shared_sites *sites, const struct code_site *site,
			       bool is_return, bool *is_new)
{
	bool is_there;

	*is_new = false;
	if (!can_be_shared(site) || is_full(sites, is_return))
		return NULL;

	struct shared_site *slot = (is_return ? sites->returns : sites->interrupted) +
				   find_slot(sites, site, is_return, &is_there);

	if (is_there)
		return NULL;
	if (site->rule)
		TRY(rule_set_keep(&sites->rules, site->rule, &slot->rule));
	slot->offset = site->offset;
	slot->kind = site->kind;
	atomic_store_explicit(&slot->object, site->object, memory_order_release);
	sites->counts[is_return]++;
	*is_new = true;
	return NULL;
}

bool shared_sites_find(const struct shared_sites *sites, bool is_return, struct code_site *site)
{
	bool is_there;
	const struct shared_site *slot = (is_return ? sites->returns : sites->interrupted) +
					 find_slot(sites, site, is_return, &is_there);

	if (is_there) {
		site->rule = slot->rule;
		site->kind = slot->kind;
	}
	return is_there;
}

bool shared_sites_are_full(const struct shared_sites *sites)
{
	return is_full(sites, false) || is_full(sites, true);
}

void shared_sites_clear(struct shared_sites *sites)
{
	if (!sites->counts[false] && !sites->counts[true])
		return;
	rule_set_release(&sites->rules);
	memset(sites, 0, sizeof(*sites));
}
