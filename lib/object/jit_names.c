#include "object/jit_names.h"

enum {
	/* How much of a JIT map is read between two samples, and at one refresh. */
	SAMPLE_BUDGET_BYTES = 512 << 10,
	REFRESH_BUDGET_BYTES = 4 << 20,
	MOST_ADDRESSES = 1 << 18,
	MOST_CLAIMS = 1 << 16,
	/* For frames whose name cannot be told. It has no pid, so no reader consults a map. */
	UNNAMED_GENERATION = 0,
};

/* An address that has been sampled, and the generation that its latest frames went to. */
struct jit_address {
	uint64_t key;
	uint32_t generation;
	struct jit_match match; /* JIT_NAMED; or JIT_UNLISTED while it waits for its name */
	uint64_t version;	/* of the process's names, when it was matched */
	uint64_t first_ns, last_ns;
};

struct jit_function {
	const char *key; /* the name in a match */
	uint32_t generation;
};

struct jit_claim {
	uint64_t start, end;
};

struct jit_generation {
	uint32_t log_segment; /* in which log_id holds, or 0 */
	uint32_t log_id;
};

struct jit_naming {
	struct jit_process *key; /* held */
	struct log_object described;
	char path[32];
	TABLE(struct jit_address) addresses;
	TABLE(struct jit_function) functions;
	ARRAY(struct jit_generation) generations; /* the last is the current one */
	ARRAY(struct jit_claim) claims; /* the ranges that have a name in it, sorted and apart */
	uint64_t reviewed_version;	/* the names that `addresses` have been checked against */
	uint64_t settled_ns;		/* as of that version */
	bool is_full;			/* of addresses that wait */
};

struct jit_names {
	struct log_writer *log;
	struct objects *objects;
	TABLE(struct jit_naming) processes;
};

struct error *jit_names_create(struct log_writer *log, struct objects *objects,
			       struct jit_names **out)
{
	TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct jit_names){ log, objects };
	return NULL;
}

static void forget_process(struct jit_names *names, struct jit_naming *naming)
{
	struct jit_process *process = naming->key;

	TABLE_RELEASE(&naming->addresses);
	TABLE_RELEASE(&naming->functions);
	free(naming->generations.items);
	free(naming->claims.items);
	TABLE_REMOVE(&names->processes, process);
	jit_process_drop(process);
}

void jit_names_destroy(struct jit_names *names)
{
	if (!names)
		return;
	while (names->processes.count)
		forget_process(names, &names->processes.items[0]);
	TABLE_RELEASE(&names->processes);
	free(names);
}

static uint32_t current_generation(const struct jit_naming *naming)
{
	return naming->generations.count - 1;
}

static struct error *start_generation(struct jit_naming *naming)
{
	naming->claims.count = 0;
	return ARRAY_RESIZE(&naming->generations, MAX(naming->generations.count, 1) + 1);
}

static struct jit_claim claim_of(struct elf_symbol function)
{
	return (struct jit_claim){ function.address,
				   function.address + MIN(function.size, ~function.address) };
}

/* How many claims start before the end of range. */
static size_t claims_before(const struct jit_naming *naming, struct jit_claim range)
{
	return array_count_up_to(naming->claims.items, naming->claims.count, sizeof(range),
				 range.end - 1);
}

static bool is_free(const struct jit_naming *naming, struct jit_claim range)
{
	size_t before = claims_before(naming, range);

	return !before || naming->claims.items[before - 1].end <= range.start;
}

static struct error *add_claim(struct jit_naming *naming, struct jit_claim range)
{
	size_t before = claims_before(naming, range);

	TRY(ARRAY_RESIZE(&naming->claims, naming->claims.count + 1));
	memmove(&naming->claims.items[before + 1], &naming->claims.items[before],
		(naming->claims.count - 1 - before) * sizeof(range));
	naming->claims.items[before] = range;
	return NULL;
}

/* A function keeps the generation that it first got, so that its frames are not written again. */
static struct error *generation_for(struct jit_naming *naming, struct elf_symbol function,
				    uint32_t *out)
{
	struct jit_function *row;

	TRY(TABLE_INTERN(&naming->functions, function.name, &row, NULL));
	if (!row->generation) {
		if (!is_free(naming, claim_of(function)) || naming->claims.count >= MOST_CLAIMS)
			TRY(start_generation(naming));
		TRY(add_claim(naming, claim_of(function)));
		row->generation = current_generation(naming);
	}
	*out = row->generation;
	return NULL;
}

static struct error *define_generation(struct jit_names *names, struct jit_naming *naming,
				       uint32_t number, uint32_t *log_id)
{
	struct jit_generation *generation = &naming->generations.items[number];

	if (generation->log_segment != log_writer_segment(names->log)) {
		struct log_object described = naming->described;

		described.path = naming->path;
		described.pid = number == UNNAMED_GENERATION ? 0 : described.pid;
		memcpy(described.id.bytes + 4, &number, sizeof(number));
		generation->log_segment = log_writer_segment(names->log);
		TRY(log_writer_object(names->log, &described, &generation->log_id));
	}
	*log_id = generation->log_id;
	return NULL;
}

/* In a JIT object a later symbol replaces an earlier one, and one named "" takes a name back. */
static struct error *write_symbol(struct jit_names *names, struct jit_naming *naming,
				  uint32_t generation, struct elf_symbol function)
{
	struct log_symbol symbol = { 0, function.address, function.size, function.name };

	TRY(define_generation(names, naming, generation, &symbol.object));
	return log_writer_symbol(names->log, &symbol);
}

static struct error *write_line(struct jit_names *names, struct jit_naming *naming,
				const struct jit_address *row)
{
	struct log_line line;

	if (!jit_process_find_line(naming->key, &row->match, row->key, &line))
		return NULL;
	line.offset = row->key;
	line.size = 1;
	TRY(define_generation(names, naming, row->generation, &line.object));
	return log_writer_line(names->log, &line);
}

/*
 * The frames are in the log already. If their function cannot join them, they alone get its name.
 */
static struct error *name_waiting(struct jit_names *names, struct jit_naming *naming,
				  const struct jit_address *row)
{
	struct elf_symbol function = row->match.function;
	bool is_named = row->match.verdict == JIT_NAMED;
	bool is_current = row->generation == current_generation(naming);
	const struct jit_function *known = TABLE_FIND(&naming->functions, function.name);
	uint32_t generation = known ? known->generation : UNNAMED_GENERATION;

	if (is_named && !known && is_current && is_free(naming, claim_of(function)))
		TRY(generation_for(naming, function, &generation));
	if (!is_named || generation != row->generation) {
		function = (struct elf_symbol){ row->key, 1, is_named ? function.name : "" };
		if (row->generation == current_generation(naming) &&
		    is_free(naming, claim_of(function)))
			TRY(add_claim(naming, claim_of(function)));
	}
	TRY(write_symbol(names, naming, row->generation, function));
	return is_named ? write_line(names, naming, row) : NULL;
}

static bool agree(struct jit_match a, struct jit_match b)
{
	return a.verdict == b.verdict &&
	       (a.verdict != JIT_NAMED || strcmp(a.function.name, b.function.name) == 0);
}

/* Sets *is_done if the row no longer describes where the address's frames should go. */
static struct error *review(struct jit_names *names, struct jit_naming *naming,
			    struct jit_address *row, bool *is_done)
{
	struct jit_match last = jit_process_find(naming->key, row->key, row->last_ns);

	*is_done = !agree(last, row->match);
	if (!*is_done)
		return NULL;
	if (row->match.verdict == JIT_NAMED) {
		/* The runtime has told only now that the function had been replaced. */
		const struct jit_function *known =
			TABLE_FIND(&naming->functions, row->match.function.name);
		struct elf_symbol withdrawn = row->match.function;

		if (known && known->generation == row->generation)
			TABLE_REMOVE(&naming->functions, withdrawn.name);
		withdrawn.name = "";
		return write_symbol(names, naming, row->generation, withdrawn);
	}
	row->match = last;
	if (jit_process_find(naming->key, row->key, row->first_ns).function.name !=
	    last.function.name)
		row->match.verdict = JIT_AMBIGUOUS;
	return name_waiting(names, naming, row);
}

static struct error *update(struct jit_names *names, struct jit_naming *naming,
			    uint64_t budget_bytes)
{
	const struct jit_progress *progress = jit_process_progress(naming->key);

	objects_make_room(names->objects);
	TRY(jit_process_update(naming->key, budget_bytes));
	if (progress->is_behind || progress->version == naming->reviewed_version)
		return NULL;
	for (size_t i = naming->addresses.count; i-- > 0;) {
		struct jit_address *row = &naming->addresses.items[i];
		bool is_done = false;

		if (row->match.verdict != JIT_NAMED || row->last_ns >= naming->settled_ns)
			TRY(review(names, naming, row, &is_done));
		if (is_done)
			TABLE_REMOVE(&naming->addresses, row->key);
	}
	naming->reviewed_version = progress->version;
	naming->settled_ns = progress->settled_ns == UINT64_MAX ? 0 : progress->settled_ns;
	return NULL;
}

static struct error *find_naming(struct jit_names *names, const struct object *object,
				 struct jit_naming **out)
{
	bool is_new;

	if ((*out = TABLE_FIND(&names->processes, object->jit)))
		return NULL;
	TRY(TABLE_INTERN(&names->processes, object->jit, out, &is_new));
	jit_process_hold(object->jit);
	(*out)->described = object->described;
	(*out)->described.anchor = "";
	snprintf((*out)->path, sizeof((*out)->path), "%s", object->described.path);
	TRY(start_generation(*out));
	return update(names, *out, SAMPLE_BUDGET_BYTES);
}

/* Those that have a name are only a cache. If the others fill the table, no more can wait. */
static bool make_room(struct jit_naming *naming)
{
	if (naming->addresses.count < MOST_ADDRESSES)
		return true;
	for (size_t i = naming->addresses.count; !naming->is_full && i-- > 0;)
		if (naming->addresses.items[i].match.verdict == JIT_NAMED)
			TABLE_REMOVE(&naming->addresses, naming->addresses.items[i].key);
	naming->is_full = naming->addresses.count > MOST_ADDRESSES / 2;
	return naming->addresses.count < MOST_ADDRESSES;
}

static struct error *match_address(struct jit_naming *naming, uint64_t address, uint64_t time_ns,
				   uint32_t *generation)
{
	const struct jit_progress *progress = jit_process_progress(naming->key);
	struct jit_address *row = TABLE_FIND(&naming->addresses, address);
	bool is_waiting = row && row->match.verdict == JIT_UNLISTED;
	bool is_cached = row && !progress->is_behind && row->match.is_last &&
			 row->version == progress->version && time_ns >= row->first_ns;

	if (!is_waiting && !is_cached) {
		struct jit_match match = progress->is_behind
						 ? (struct jit_match){ JIT_UNLISTED }
						 : jit_process_find(naming->key, address, time_ns);

		*generation = UNNAMED_GENERATION;
		if (match.verdict == JIT_NAMED)
			TRY(generation_for(naming, match.function, generation));
		if (match.verdict == JIT_AMBIGUOUS ||
		    (!row && !make_room(naming) && match.verdict == JIT_UNLISTED))
			return NULL;
		if (match.verdict == JIT_UNLISTED) {
			if (!is_free(naming, (struct jit_claim){ address, address + 1 }))
				TRY(start_generation(naming));
			*generation = current_generation(naming);
		}
		TRY(TABLE_INTERN(&naming->addresses, address, &row, NULL));
		*row = (struct jit_address){
			address, *generation,
			match,	 progress->version,
			time_ns, row->generation == *generation ? row->last_ns : 0
		};
	}
	row->first_ns = MIN(row->first_ns, time_ns);
	row->last_ns = MAX(row->last_ns, time_ns);
	*generation = row->generation;
	return NULL;
}

struct error *jit_names_place(struct jit_names *names, const struct frame *frame, uint64_t time_ns,
			      uint32_t *log_object)
{
	const struct jit_progress *progress = jit_process_progress(frame->object->jit);
	struct jit_naming *naming;
	uint32_t generation;

	TRY(find_naming(names, frame->object, &naming));
	/* A child's update reads its parent's files too, so the version may move at any time. */
	if (!progress->is_behind &&
	    (time_ns > progress->checked_ns || progress->version != naming->reviewed_version))
		TRY(update(names, naming, SAMPLE_BUDGET_BYTES));
	TRY(match_address(naming, frame_lookup(frame, frame->offset), time_ns, &generation));
	return define_generation(names, naming, generation, log_object);
}

struct error *jit_names_embed(struct jit_names *names, const struct frame *frame)
{
	struct jit_naming *naming = TABLE_FIND(&names->processes, frame->object->jit);
	const struct jit_address *row =
		TABLE_FIND(&naming->addresses, frame_lookup(frame, frame->offset));

	if (!row || row->match.verdict != JIT_NAMED)
		return NULL;
	TRY(write_symbol(names, naming, row->generation, row->match.function));
	return write_line(names, naming, row);
}

struct error *jit_names_refresh(struct jit_names *names, bool is_last)
{
	for (size_t i = names->processes.count; i-- > 0;) {
		struct jit_naming *naming = &names->processes.items[i];

		TRY(update(names, naming, is_last ? UINT64_MAX : REFRESH_BUDGET_BYTES));
		if (jit_process_has_ended(naming->key) &&
		    !jit_process_progress(naming->key)->is_behind)
			forget_process(names, naming);
	}
	return NULL;
}
