#include "runtime/hotspot/scopes.h"

enum {
	DEEPEST_INLINING = 128,
	FARTHEST_SCOPE_INSNS = 512,
	NO_BYTECODE = -1,
};

struct java_scope {
	uint64_t method;
	int64_t bytecode; /* its index, or NO_BYTECODE */
};

/* Innermost first. */
struct java_scopes {
	struct java_scope items[DEEPEST_INLINING];
	size_t count;
};

/* A PcDesc: the compiler makes one for each call and each safepoint poll. */
struct pc_desc {
	uint64_t address; /* UINT64_MAX past the last */
	uint32_t scope;	  /* an offset in the blob's scopes, or 0 */
};

static struct pc_desc pc_desc_at(const struct hotspot_fields *at, const struct hotspot_blob *blob,
				 size_t index)
{
	struct cursor pcs = blob->pcs;

	cursor_bytes(&pcs, index * at->pc_desc_bytes);
	if (!pcs.left || !at->pc_desc_bytes)
		return (struct pc_desc){ UINT64_MAX };
	return (struct pc_desc){ blob->code.start + (int32_t)hotspot_field(pcs, at->pc_desc_pc, 4),
				 hotspot_field(pcs, at->pc_desc_scope, 4) };
}

/* The index of the first that is not below an address. */
static size_t find_pc_desc(const struct hotspot_fields *at, const struct hotspot_blob *blob,
			   uint64_t address)
{
	size_t low = 0, high = blob->pcs.left / MAX(at->pc_desc_bytes, 1);

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (pc_desc_at(at, blob, middle).address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool hotspot_has_scope(const struct hotspot_layout *layout, const struct hotspot_blob *blob,
		       uint64_t address)
{
	struct pc_desc found =
		pc_desc_at(&layout->at, blob, find_pc_desc(&layout->at, blob, address));

	return found.address == address && found.scope;
}

/*
 * The scope that the code comes to next. The one that follows in memory may be that of an unlikely
 * path, which the compiler has moved out of the way.
 */
static uint32_t next_scope(const struct hotspot_fields *at, struct code_source *code,
			   const struct hotspot_blob *blob, uint64_t address)
{
	struct pc_desc next = pc_desc_at(at, blob, find_pc_desc(at, blob, address));
	struct insn insn;

	for (size_t i = 0; i < FARTHEST_SCOPE_INSNS && address < next.address; i++) {
		if (!code_decode(code, address, &insn))
			break;
		address = insn_end(&insn);
		if (!insn_ends_block(&insn) || address == next.address)
			continue;
		if (insn.flow != INSN_JUMP || insn.target < blob->code.start ||
		    insn.target >= blob->code.end)
			return 0;
		address = insn.target;
		next = pc_desc_at(at, blob, find_pc_desc(at, blob, address + 1));
	}
	return next.scope;
}

/* Leaves none unless they lead out to the blob's own method. */
static void decode_scopes(const struct hotspot_layout *layout, const struct hotspot_blob *blob,
			  uint32_t offset, struct java_scopes *out)
{
	for (out->count = 0; offset && out->count < DEEPEST_INLINING;) {
		struct cursor in = blob->scopes;

		cursor_bytes(&in, offset);
		offset = hotspot_read_number(layout, &in);

		uint64_t number = hotspot_read_number(layout, &in);
		/* It is stored plus one, and 0 stands for the method's entry. */
		uint32_t bytecode = hotspot_read_number(layout, &in);

		out->items[out->count++] = (struct java_scope){
			hotspot_field(blob->metadata, (number - 1) * sizeof(uint64_t), 8),
			bytecode ? bytecode - 1 : 0,
		};
	}
	if (offset || (out->count && out->items[out->count - 1].method != blob->method))
		out->count = 0;
}

/* Keeps the outer scopes that `other` has too. The last of them may be at another bytecode. */
static void keep_shared_scopes(struct java_scopes *scopes, const struct java_scopes *other)
{
	size_t shared = 0;

	while (shared < MIN(scopes->count, other->count)) {
		struct java_scope *own = &scopes->items[scopes->count - 1 - shared];
		const struct java_scope *theirs = &other->items[other->count - 1 - shared];

		if (own->method != theirs->method)
			break;
		shared++;
		if (own->bytecode != theirs->bytecode) {
			own->bytecode = NO_BYTECODE;
			break;
		}
	}
	memmove(scopes->items, scopes->items + scopes->count - shared,
		shared * sizeof(*scopes->items));
	scopes->count = shared;
}

static void find_scopes(const struct hotspot_layout *layout, struct code_source *code,
			const struct hotspot_blob *blob, uint64_t address, bool is_return,
			bool *is_exact, struct java_scopes *out)
{
	const struct hotspot_fields *at = &layout->at;
	size_t index = find_pc_desc(at, blob, address);
	struct pc_desc found = pc_desc_at(at, blob, index);
	struct java_scopes earlier;

	*is_exact = found.address == address && found.scope;
	if (!is_return && !blob->is_osr && address < blob->frame_complete) {
		out->items[0] = (struct java_scope){ blob->method, 0 };
		out->count = 1;
		return;
	}
	decode_scopes(layout, blob, *is_exact ? found.scope : next_scope(at, code, blob, address),
		      out);
	/* A call of a stub has no scope of its own, and a neighbour must not become its caller. */
	if (is_return && !*is_exact) {
		decode_scopes(layout, blob, index ? pc_desc_at(at, blob, index - 1).scope : 0,
			      &earlier);
		keep_shared_scopes(out, &earlier);
	}
	if (!out->count)
		out->items[out->count++] = (struct java_scope){ blob->method, NO_BYTECODE };
}

struct error *hotspot_scopes_describe(struct hotspot_methods *methods, struct code_source *code,
				      struct hotspot_blob *blob, uint64_t address, bool is_return,
				      struct hotspot_site *site)
{
	struct java_scopes scopes;

	find_scopes(methods->epochs->layout, code, blob, address, is_return, &site->has_scope,
		    &scopes);
	site->first_place = blob->places.count;
	site->place_count = 0;
	site->is_described = true;
	for (; site->place_count < scopes.count; site->place_count++) {
		const struct java_scope *scope = &scopes.items[site->place_count];
		const struct hotspot_method *method;
		struct managed_place place = { 0 };
		enum method_finding finding;

		TRY(hotspot_method_find(methods, scope->method, ANY_BYTECODE, &finding, &method));
		site->is_described &= finding == METHOD_FOUND;
		if (finding != METHOD_FOUND)
			TRY(runtime_unnamed_function(methods->process, &place.function));
		else if (scope->bytecode == NO_BYTECODE)
			place.function = method->function;
		else
			place = hotspot_method_place(methods, method, scope->bytecode);
		TRY(ARRAY_PUSH(&blob->places, place));
	}
	return NULL;
}
