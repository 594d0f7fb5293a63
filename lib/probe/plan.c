#include "probe/plan.h"

#include <fnmatch.h>
#include <limits.h>

#include "base/text.h"
#include "symbol/demangle.h"

/* Functions of the runtime that bear on the calls in progress. */
struct landmark {
	const char *name;
	uint32_t actions;
};

static const struct landmark landmarks[] = {
	{ "_Unwind_RaiseException", PROBE_THROW },
	{ "__cxa_begin_catch", PROBE_CATCH },
	{ "__rust_panic_cleanup", PROBE_CATCH },
	{ "setjmp", PROBE_SET_JUMP },
	{ "_setjmp", PROBE_SET_JUMP },
	{ "__sigsetjmp", PROBE_SET_JUMP },
	{ "longjmp", PROBE_LONG_JUMP },
	{ "siglongjmp", PROBE_LONG_JUMP },
	{ "__longjmp_chk", PROBE_LONG_JUMP },
	{ "_exit", PROBE_BOOK },
	{ "pthread_exit", PROBE_THREAD_EXIT | PROBE_THROW },
	{ "fork", PROBE_FORK },
	{ "vfork", PROBE_FORK },
	{ "posix_spawn", PROBE_FORK },
	{ "posix_spawnp", PROBE_FORK },
	{ 0 },
};

static const struct landmark allocators[] = {
	{ "malloc", PROBE_SIZE_FIRST },
	{ "valloc", PROBE_SIZE_FIRST },
	{ "pvalloc", PROBE_SIZE_FIRST },
	{ "calloc", PROBE_SIZE_FIRST | PROBE_SIZE_SECOND },
	{ "realloc", PROBE_SIZE_SECOND },
	{ "memalign", PROBE_SIZE_SECOND },
	{ "aligned_alloc", PROBE_SIZE_SECOND },
	{ "posix_memalign", PROBE_SIZE_THIRD },
	/* operator new and new[], which some allocators do not pass on to malloc */
	{ "_Znwm", PROBE_SIZE_FIRST },
	{ "_Znam", PROBE_SIZE_FIRST },
	{ "_ZnwmSt11align_val_t", PROBE_SIZE_FIRST },
	{ "_ZnamSt11align_val_t", PROBE_SIZE_FIRST },
	{ 0 },
};

/* The best that has come of a pattern so far. */
enum outcome {
	MATCHED_NOTHING,
	MATCHED_UNPROBEABLE,
	MATCHED_INDIRECT,
	MATCHED_GO,
	MATCHED,
};

struct search {
	struct plan *plan;
	const struct calls_options *options;
	enum outcome *outcomes; /* by pattern */
	size_t left_out_count;
	const char *left_out_example;
};

/* A symbol's name in the forms that a pattern may match. */
struct spelling {
	const char *mangled;
	const char *suffix; /* of a copy that the compiler made, such as ".isra.0"; or "" */
	struct demangled bare;
	char shown[sizeof(struct demangled) + NAME_MAX];
};

struct plan plan_empty(const struct probe_objects *objects)
{
	return (struct plan){ names_empty(),
			      TABLE_OF(struct traced_function, struct traced_function),
			      sites_empty(objects) };
}

void plan_release(struct plan *plan)
{
	names_release(&plan->names);
	table_release(&plan->functions);
	sites_release(&plan->sites);
}

static const char *suffix_of(const char *name)
{
	static const char *const kinds[] = { ".cold",	    ".part.",	  ".isra.",
					     ".constprop.", ".lto_priv.", ".llvm." };

	for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.'))
		for (size_t i = 0; i < COUNT_OF(kinds); i++)
			if (text_starts_with(dot, kinds[i]))
				return dot;
	return "";
}

static void spell(const char *name, struct spelling *out)
{
	out->mangled = name;
	out->suffix = suffix_of(name);
	if (!demangle(name, &out->bare))
		snprintf(out->bare.text, sizeof(out->bare.text), "%.*s",
			 (int)(strlen(name) - strlen(out->suffix)), name);
	snprintf(out->shown, sizeof(out->shown), "%s%.*s", out->bare.text, NAME_MAX, out->suffix);
}

/* Equality comes first, for names such as `operator[]`. */
static bool fits(const char *pattern, const char *name)
{
	return strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0;
}

static bool matches(const char *pattern, const struct spelling *spelling)
{
	return fits(pattern, spelling->bare.text) || fits(pattern, spelling->mangled) ||
	       (*spelling->suffix && fits(pattern, spelling->shown));
}

static bool is_wanted(const struct search *search, const struct spelling *spelling)
{
	/* A cold part is jumped to, not called: it is followed with its function. */
	if (strstr(spelling->suffix, ".cold"))
		return false;
	for (size_t i = 0; i < search->options->pattern_count; i++)
		if (matches(search->options->patterns[i], spelling))
			return true;
	return false;
}

static void note_outcome(struct search *search, const struct spelling *spelling,
			 enum outcome outcome)
{
	if (outcome != MATCHED && !search->left_out_count++)
		search->left_out_example = spelling->mangled;
	for (size_t i = 0; i < search->options->pattern_count; i++)
		if (search->outcomes[i] < outcome &&
		    matches(search->options->patterns[i], spelling))
			search->outcomes[i] = outcome;
}

static bool is_go(const struct probe_object *object)
{
	GElf_Shdr header;

	return elf_file_section(object->file, ".go.buildinfo", &header) ||
	       elf_file_section(object->file, ".gopclntab", &header);
}

static struct error *trace(struct search *search, struct code_range range, const char *name,
			   bool *is_probed)
{
	struct plan *plan = search->plan;
	struct traced_function function = {
		.object = plan->sites.objects->items[range.start.object].name
	};
	struct entry_wish wish = { PROBE_ENTER, .may_be_late = !search->options->events.count,
				   .wants_exits = true };
	bool is_new;

	TRY(names_keep(&plan->names, name, &function.name));
	TRY(table_intern(&plan->functions, &function, &wish.function, &is_new));
	if (plan->functions.count > PROBE_MOST_FUNCTIONS)
		return error_hint(error_create("the patterns match more than %d functions",
					       PROBE_MOST_FUNCTIONS),
				  "narrow them, or choose objects with --object");
	TRY(sites_add_function(&plan->sites, range, wish, is_probed));
	if (!*is_probed && is_new)
		table_remove(&plan->functions, &function);
	return NULL;
}

/* Of several names for one function, the best known is shown if it matches, or else the first. */
static struct error *consider(struct search *search, size_t index, struct elf_symbol symbol,
			      enum outcome *outcome)
{
	const struct elf_symbols *symbols = search->plan->sites.objects->items[index].symbols;
	struct code_range range = { { index, symbol.address }, symbol.size };
	struct spelling spelling;
	struct elf_symbol best;
	bool is_probed = false;

	if (!elf_symbols_find(symbols, symbol.address, &best) || best.address != symbol.address ||
	    best.is_indirect)
		best = symbol;
	spell(best.name, &spelling);
	if (!is_wanted(search, &spelling))
		spell(symbol.name, &spelling);
	TRY(trace(search, range, spelling.shown, &is_probed));
	*outcome = is_probed ? MATCHED : MATCHED_UNPROBEABLE;
	return NULL;
}

static struct error *search_object(struct search *search, size_t index)
{
	const struct probe_object *object = &search->plan->sites.objects->items[index];
	bool is_refused = is_go(object);
	enum outcome outcome = MATCHED_GO;
	uint64_t last_address = 0;
	struct spelling spelling;

	for (size_t i = 0; i < elf_symbols_count(object->symbols); i++) {
		struct elf_symbol symbol = elf_symbols_at(object->symbols, i);

		if (symbol.is_label || sites_is_stub(symbol.name))
			continue;
		spell(symbol.name, &spelling);
		if (!is_wanted(search, &spelling))
			continue;
		if (symbol.is_indirect) {
			note_outcome(search, &spelling, MATCHED_INDIRECT);
			continue;
		}
		if (!is_refused && symbol.address != last_address)
			TRY(consider(search, index, symbol, &outcome));
		last_address = symbol.address;
		note_outcome(search, &spelling, outcome);
	}
	return NULL;
}

static struct error *refuse_go(const char *name)
{
	return error_hint(error_create("cannot trace %s: it is a Go program, whose stacks move "
				       "and change threads",
				       name),
			  "sample it with `pmcprof record`");
}

static struct error *explain(const struct probe_objects *objects, const char *pattern,
			     enum outcome outcome)
{
	if (outcome == MATCHED)
		return NULL;
	if (outcome == MATCHED_INDIRECT)
		return error_hint(error_create("cannot trace '%s': the loader chooses one of its "
					       "several versions (it is an IFUNC)",
					       pattern),
				  "with the library's debug symbols installed, name the versions, "
				  "as in -f '__%s_*'",
				  pattern);
	if (outcome == MATCHED_UNPROBEABLE)
		return error_create("cannot trace '%s': the kernel cannot probe its first "
				    "instructions",
				    pattern);
	ARRAY_EACH(object, objects)
		if (object->is_chosen && is_go(object))
			return refuse_go(object->name);
	return error_hint(
		error_create("no function matches '%s' in %s or its libraries", pattern,
			     objects->items[0].name),
		"a pattern must match a whole name; the function may be inlined or "
		"stripped, in a child (use -p), or in a library loaded later (--object PATH)");
}

static struct error *add_landmarks(struct sites *sites, const struct landmark *list)
{
	for (const struct landmark *landmark = list; landmark->name; landmark++) {
		struct entry_wish wish = { landmark->actions,
					   .wants_exits = landmark->actions & PROBE_ALLOCATE };
		struct elf_symbol symbol;
		size_t position = 0;
		uint32_t object;
		bool is_probed = false;

		while (probe_objects_next_named(sites->objects, landmark->name, &position, &object,
						&symbol))
			if (!symbol.is_indirect)
				TRY(sites_add_function(
					sites,
					(struct code_range){ { object, symbol.address },
							     symbol.size },
					wish, &is_probed));
	}
	return NULL;
}

static bool is_defined(const struct probe_objects *objects, const char *name)
{
	struct elf_symbol symbol;
	size_t position = 0;
	uint32_t object;

	return probe_objects_next_named(objects, name, &position, &object, &symbol);
}

static struct error *add_allocators(struct sites *sites)
{
	if (!is_defined(sites->objects, "malloc"))
		return error_hint(error_create("cannot count bytes: the target has no malloc"),
				  "a static program must keep its symbols; or leave out --memory");
	return add_landmarks(sites, allocators);
}

static struct error *add_starts(struct sites *sites)
{
	for (size_t i = 0; i < sites->objects->count; i++) {
		const struct probe_object *object = &sites->objects->items[i];

		if (object->starts_first)
			TRY(sites_add(
				sites,
				(struct code_place){ i, elf_file_header(object->file)->e_entry },
				PROBE_START, 0));
	}
	return NULL;
}

static bool imports_any(const struct probe_objects *objects, const char *const *names)
{
	for (; *names; names++)
		ARRAY_EACH(object, objects)
			if (probe_object_imports(object, *names))
				return true;
	return false;
}

/* Whether a signal handler might throw or change stacks, or code might come that does. */
static bool may_disturb_stacks(const struct probe_objects *objects)
{
	static const char *const libc[] = { "__libc_start_main", NULL };
	static const char *const unknowns[] = { "dlopen", "dlmopen", "pthread_setcanceltype",
						NULL };
	static const char *const handlers[] = { "sigaction",	 "__sigaction", "signal",
						"__sysv_signal", "sysv_signal", "bsd_signal",
						"sigset",	 NULL };
	static const char *const means[] = { "sigaltstack", "makecontext", "swapcontext",
					     "backtrace", NULL };
	GElf_Shdr header;

	ARRAY_EACH(object, objects)
		if (is_go(object) || !elf_file_section(object->file, ".dynsym", &header))
			return true;
	/* A program that holds its own libc imports nothing that would tell. */
	if (!imports_any(objects, libc) || imports_any(objects, unknowns))
		return true;
	return imports_any(objects, handlers) &&
	       (imports_any(objects, means) || is_defined(objects, "_Unwind_RaiseException"));
}

struct error *plan_make(struct plan *plan, const struct calls_options *options)
{
	const struct probe_objects *objects = plan->sites.objects;
	AUTO_FREE enum outcome *outcomes = calloc(options->pattern_count, sizeof(*outcomes));
	struct search search = { plan, options, outcomes };

	TRY_ALLOC(outcomes);
	plan->sites.may_probe_returns = attach_can_probe_returns() && !may_disturb_stacks(objects);
	for (size_t i = 0; i < objects->count; i++)
		if (objects->items[i].is_chosen)
			TRY(search_object(&search, i));
	for (size_t i = 0; i < options->pattern_count; i++)
		TRY(explain(objects, options->patterns[i], outcomes[i]));
	if (search.left_out_count)
		notice(options->messages, "left out %s that cannot be probed, such as %s",
		       search.left_out_count == 1 ? "a function" : "functions",
		       search.left_out_example);
	if (options->memory)
		TRY(add_allocators(&plan->sites));
	TRY(add_landmarks(&plan->sites, landmarks));
	return add_starts(&plan->sites);
}
