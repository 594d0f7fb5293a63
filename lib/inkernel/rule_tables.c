#include "inkernel/rule_tables.h"

#include "unwind/roots.h"

enum {
	CHUNK_BYTES = 1 << WALK_CHUNK_BITS,
	ROW_RULE_BITS = 16,
	ROW_RULE_MASK = (1 << ROW_RULE_BITS) - 1,
};

static struct error *intern_rule(struct rule_tables *tables, struct walk_rule rule, uint32_t *out)
{
	struct rule_number_key key;
	struct rule_number *row;
	bool is_new;

	_Static_assert(sizeof(key) == sizeof(rule), "a rule is its own key");
	memcpy(&key, &rule, sizeof(key));
	if (tables->rules.count == WALK_RULES && !TABLE_FIND(&tables->rules, key)) {
		tables->is_full = true;
		*out = WALK_RULE_UNKNOWN;
		return NULL;
	}
	TRY(TABLE_INTERN(&tables->rules, key, &row, &is_new));
	*out = row - tables->rules.items;
	if (is_new)
		tables->shared->rules[*out] = rule;
	return NULL;
}

/* A few hundred rules make up nearly all rows. */
static inline struct error *number_rule(struct rule_tables *tables, struct walk_rule rule,
					uint32_t *out)
{
	uint32_t hash = (uint32_t)rule.cfa_offset * 4099 + (uint32_t)rule.fp_offset * 67 +
			rule.kind * 2 + rule.doubts_return;
	uint16_t *recent = &tables->recent_rules[hash * 0x9e3779b1 >> (32 - RECENT_RULE_BITS)];

	*out = *recent;
	if (*out < tables->rules.count &&
	    memcmp(&tables->rules.items[*out].key, &rule, sizeof(rule)) == 0)
		return NULL;
	TRY(intern_rule(tables, rule, out));
	*recent = *out;
	return NULL;
}

struct error *rule_tables_clear(struct rule_tables *tables)
{
	uint32_t number;

	__atomic_add_fetch(&tables->shared->epoch, 1, __ATOMIC_SEQ_CST);
	if (tables->used_words)
		memset(tables->shared->sites, 0, sizeof(tables->shared->sites));
	TABLE_CLEAR(&tables->rules);
	tables->used_words = WALK_DIRECTORY_ALIGNMENT;
	tables->is_full = false;
	TRY(number_rule(tables, (struct walk_rule){ .kind = WALK_UNKNOWN }, &number));
	return number_rule(tables, (struct walk_rule){ .kind = WALK_COPY }, &number);
}

void rule_tables_release(struct rule_tables *tables)
{
	TABLE_RELEASE(&tables->rules);
	free(tables->rows.items);
}

/* A position in the arena, or 0. */
static uint32_t allocate(struct rule_tables *tables, size_t words)
{
	uint32_t position = tables->used_words;

	if (words > WALK_ARENA_WORDS - position) {
		tables->is_full = true;
		return 0;
	}
	tables->used_words += roundup(words, WALK_DIRECTORY_ALIGNMENT);
	return position;
}

static bool holds_code(const GElf_Phdr *segment)
{
	return segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
	       segment->p_offset < UINT32_MAX && segment->p_filesz < UINT32_MAX - segment->p_offset;
}

static uint32_t chunk_count_of(struct object *object)
{
	struct elf_file *file = object_file(object);
	uint64_t end = 0;
	size_t count;

	if (!file || elf_file_header(file)->e_machine != arch_native()->elf_machine)
		return 0;

	const GElf_Phdr *segments = elf_file_segments(file, &count);

	for (size_t i = 0; i < count; i++)
		if (holds_code(&segments[i]))
			end = MAX(end, segments[i].p_offset + segments[i].p_filesz);
	return howmany(end, CHUNK_BYTES);
}

uint32_t rule_tables_directory(struct rule_tables *tables, struct object *object, uint64_t *reach)
{
	struct taught_object *taught = &object->taught;

	if (taught->epoch != tables->shared->epoch) {
		taught->epoch = tables->shared->epoch;
		taught->chunk_count = chunk_count_of(object);
		taught->directory = taught->chunk_count ? allocate(tables, taught->chunk_count) : 0;
		if (taught->directory)
			memset(&tables->shared->arena[taught->directory], 0,
			       taught->chunk_count * sizeof(uint32_t));
	}
	*reach = (uint64_t)taught->chunk_count * CHUNK_BYTES;
	return taught->directory;
}

static bool fits(int64_t offset)
{
	return offset == (int32_t)offset;
}

/* WALK_UNKNOWN for a rule that the program cannot follow. */
static struct walk_rule translate(const struct location *cfa, const struct location *return_address,
				  const struct location *fp)
{
	const struct arch *arch = arch_native();
	struct walk_rule rule = { .fp_kind = WALK_FP_LOST };
	bool is_in_link = return_address->kind == LOCATION_IS_REGISTER &&
			  return_address->base == arch->link && !return_address->offset;
	bool is_in_frame = return_address->kind == LOCATION_AT_CFA && return_address->offset < 0 &&
			   fits(return_address->offset);

	if (return_address->kind == LOCATION_UNDEFINED)
		return (struct walk_rule){ .kind = WALK_ROOT };
	if (cfa->kind != LOCATION_IS_REGISTER || (cfa->base != arch->sp && cfa->base != arch->fp) ||
	    !fits(cfa->offset) || !(is_in_link || is_in_frame))
		return (struct walk_rule){ .kind = WALK_UNKNOWN };
	rule.kind = cfa->base == arch->sp ? WALK_FROM_SP : WALK_FROM_FP;
	rule.cfa_offset = (int32_t)cfa->offset;
	rule.return_offset = is_in_frame ? (int32_t)return_address->offset : 0;
	if (!fp || fp->kind == LOCATION_SAME) {
		rule.fp_kind = WALK_FP_SAME;
	} else if ((fp->kind == LOCATION_AT_CFA || fp->kind == LOCATION_IS_CFA) &&
		   fits(fp->offset)) {
		rule.fp_kind = fp->kind == LOCATION_AT_CFA ? WALK_FP_AT_CFA : WALK_FP_IS_CFA;
		rule.fp_offset = (int32_t)fp->offset;
	}
	return rule;
}

/* The making of one chunk's rows. */
struct chunk_job {
	struct rule_tables *tables;
	bool doubts_all_returns;
	uint64_t base; /* the link-time address that the chunk's first byte would have */
	uint32_t end;  /* the offset in the chunk up to which there are rows */
};

static struct error *add_row(struct chunk_job *job, uint32_t end, uint32_t rule)
{
	struct rule_tables *tables = job->tables;
	uint32_t start = job->end;

	if (end <= start)
		return NULL;
	job->end = end;
	if (start && (tables->rows.items[tables->rows.count - 1] & ROW_RULE_MASK) == rule)
		return NULL;
	return ARRAY_PUSH(&tables->rows, start << ROW_RULE_BITS | rule);
}

static struct error *add_span(void *context, const struct cfi_span *span)
{
	struct chunk_job *job = context;
	struct walk_rule rule = span->is_signal
					? (struct walk_rule){ .kind = WALK_SIGNAL_RETURN }
					: translate(span->cfa, span->return_address, span->saved);
	uint32_t end = span->end - job->base;
	uint32_t number;

	TRY(add_row(job, span->start - job->base, WALK_RULE_UNKNOWN));
	if (rule.kind == WALK_UNKNOWN)
		return NULL;
	/* site_describe looks at the instructions in these cases. */
	rule.doubts_return = job->doubts_all_returns;
	if (span->ends_function && !span->is_signal) {
		if (span->end - span->start > 1) {
			TRY(number_rule(job->tables, rule, &number));
			TRY(add_row(job, end - 1, number));
		}
		rule.doubts_return = true;
	}
	TRY(number_rule(job->tables, rule, &number));
	return add_row(job, end, number);
}

/* Go's own table comes before any other, so its functions are taught address by address. */
static struct error *list_rows(struct rule_tables *tables, struct object *object, uint64_t start)
{
	struct chunk_job job = { tables, object->described.kind == LOG_OBJECT_VDSO };
	struct elf_file *file = object_file(object);
	struct gopclntab *go_table;
	struct cfi *cfi;
	size_t count = 0;

	tables->rows.count = 0;
	TRY(object_gopclntab(object, &go_table));
	TRY(object_cfi(object, &cfi));

	const GElf_Phdr *segments =
		file && cfi && !go_table ? elf_file_segments(file, &count) : NULL;

	for (size_t i = 0; i < count; i++) {
		uint64_t from = MAX(start, segments[i].p_offset);
		uint64_t to = MIN(start + CHUNK_BYTES, segments[i].p_offset + segments[i].p_filesz);
		uint64_t bias = segments[i].p_vaddr - segments[i].p_offset;

		job.base = start + bias;
		if (holds_code(&segments[i]) && from < to && from - start >= job.end)
			TRY(cfi_visit_spans(cfi, from + bias, to + bias, arch_native()->fp,
					    add_span, &job));
	}
	return add_row(&job, CHUNK_BYTES, WALK_RULE_UNKNOWN);
}

static struct error *teach_chunk(struct rule_tables *tables, struct object *object, uint64_t start,
				 uint32_t *directory_entry)
{
	TRY(list_rows(tables, object, start));

	const uint32_t *rows = tables->rows.items;
	uint32_t chunk = allocate(tables, WALK_STRETCHES + 1 + tables->rows.count);
	uint32_t first_row = chunk + WALK_STRETCHES + 1;
	uint32_t *arena = tables->shared->arena;

	if (!chunk)
		return NULL;
	for (uint32_t stretch = 0, row = 0; stretch <= WALK_STRETCHES; stretch++) {
		while (row + 1 < tables->rows.count &&
		       rows[row + 1] >> ROW_RULE_BITS <= stretch << WALK_STRETCH_BITS)
			row++;
		arena[chunk + stretch] = first_row + row;
	}
	memcpy(&arena[first_row], rows, tables->rows.count * sizeof(*rows));
	__atomic_store_n(directory_entry, chunk, __ATOMIC_RELEASE);
	return NULL;
}

static const struct walk_rule *find_row(const struct walk_tables *shared, uint32_t chunk,
					uint32_t offset)
{
	const uint32_t *stretch = &shared->arena[chunk + (offset >> WALK_STRETCH_BITS)];
	uint32_t row = stretch[1];

	while (shared->arena[row] >> ROW_RULE_BITS > offset)
		row--;
	return &shared->rules[shared->arena[row] & ROW_RULE_MASK];
}

/* The expression of a PLT reads only the program counter, and adds to the stack pointer. */
static struct location simplify_cfa(const struct location *cfa, uint64_t pc)
{
	const uint64_t trials[] = { UINT64_C(0x7f0000000000), UINT64_C(0x123456789ff8) };
	struct location plain = { .kind = LOCATION_IS_REGISTER, .base = arch_native()->sp };
	struct registers registers = { .pc = pc };
	uint64_t value;

	if (cfa->kind != LOCATION_IS_EXPRESSION)
		return *cfa;
	for (size_t i = 0; i < COUNT_OF(trials); i++) {
		register_set(&registers, plain.base, trials[i]);
		if (expression_evaluate(cfa, &registers, &(struct stack_copy){ 0 }, NULL, &value) !=
			    EVALUATED ||
		    (i && value - trials[i] != (uint64_t)plain.offset))
			return *cfa;
		plain.offset = (int64_t)(value - trials[i]);
	}
	return plain;
}

/* What step_out in unwind/unwind.c would do at an address, if a table alone decides that. */
static struct walk_rule describe_site(struct code_source *code, uint64_t address, bool is_return)
{
	struct code_site site = *code->locate(code, address, is_return);
	const struct walk_rule by_copy = { .kind = WALK_COPY };

	if (site.kind == CODE_ROOT || site.kind == CODE_COROUTINE_ROOT)
		return (struct walk_rule){ .kind = site.kind == CODE_ROOT ? WALK_ROOT
									  : WALK_COROUTINE_ROOT };
	if (site.kind == CODE_SIGNAL_RETURN)
		return (struct walk_rule){ .kind = WALK_SIGNAL_RETURN };
	if (site.kind != CODE_FILE || !site.rule || site.rule->flags & RULE_DERIVED ||
	    (!is_return && root_may_be_new_thread(code, address)))
		return by_copy;

	struct location cfa = simplify_cfa(&site.rule->cfa, address);
	struct walk_rule rule = translate(&cfa, &site.rule->return_address,
					  rule_find_saved(site.rule, code->arch->fp));

	return rule.kind == WALK_UNKNOWN ? by_copy : rule;
}

static struct error *teach_site(struct rule_tables *tables, struct code_source *code,
				uint64_t address, bool is_return, uint64_t key)
{
	__u64 *set = tables->shared->sites[walk_site_set(key)];
	size_t way = 0;
	uint32_t number;

	for (; way < WALK_SITE_WAYS && set[way]; way++)
		if ((set[way] ^ key) < WALK_RULES)
			return NULL;

	struct walk_rule rule = describe_site(code, address, is_return);

	TRY(TAKE(code->error));
	TRY(number_rule(tables, rule, &number));
	if (way == WALK_SITE_WAYS)
		way = tables->evicted_sites++ % WALK_SITE_WAYS;
	__atomic_store_n(&set[way], key | number, __ATOMIC_RELEASE);
	return NULL;
}

struct error *rule_tables_teach(struct rule_tables *tables, struct code_source *code,
				const struct frame *frame, bool is_asked)
{
	bool is_return = frame->flags & LOG_FRAME_RETURN;
	uint64_t offset = frame_lookup(frame, frame->offset);
	uint64_t reach;
	uint32_t directory = rule_tables_directory(tables, frame->object, &reach);

	if (!directory || offset >= reach)
		return NULL;

	uint32_t *chunk = &tables->shared->arena[directory + offset / CHUNK_BYTES];
	bool is_new = !*chunk;

	if (is_new && !tables->is_full)
		TRY(teach_chunk(tables, frame->object, offset - offset % CHUNK_BYTES, chunk));
	if (!*chunk)
		return NULL;

	const struct walk_rule *rule = find_row(tables->shared, *chunk, offset % CHUNK_BYTES);

	if (rule->kind != WALK_UNKNOWN && !(rule->doubts_return && is_return) &&
	    (!is_asked || is_new))
		return NULL;
	return teach_site(tables, code, frame->address, is_return,
			  walk_site_key(directory, offset, is_return));
}
