#include "probe/traced_functions.h"

#include <fnmatch.h>
#include <limits.h>

#include "base/text.h"
#include "symbol/demangle.h"

/* A runtime function that needs a probe of its own, because it affects the calls in progress. */
struct runtime_hook {
	const char *name;
	uint32_t actions;
};

static const struct runtime_hook hooks[] = {
	{ "_Unwind_RaiseException", PROBE_THROW },
	{ "__cxa_begin_catch", PROBE_CATCH },
	{ "__rust_panic_cleanup", PROBE_CATCH },
	{ "setjmp", PROBE_SET_JUMP },
	{ "_setjmp", PROBE_SET_JUMP },
	{ "__sigsetjmp", PROBE_SET_JUMP },
	{ "longjmp", PROBE_LONG_JUMP },
	{ "siglongjmp", PROBE_LONG_JUMP },
	{ "__longjmp_chk", PROBE_LONG_JUMP },
	{ "_exit", PROBE_FLUSH },
	{ "pthread_exit", PROBE_THREAD_EXIT | PROBE_THROW },
	{ "fork", PROBE_FORK },
	{ "vfork", PROBE_FORK },
	{ "posix_spawn", PROBE_FORK },
	{ "posix_spawnp", PROBE_FORK },
	{ 0 },
};

static const struct runtime_hook allocators[] = {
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

/* The best result of a pattern so far, from worst to best. */
enum pattern_outcome {
	MATCHED_NOTHING,
	MATCHED_UNPROBEABLE,
	MATCHED_INDIRECT,
	MATCHED_GO,
	MATCHED,
};

struct function_search {
	struct traced_functions *traced;
	const struct calls_options *options;
	enum pattern_outcome *outcomes; /* by pattern */
	size_t left_out_count;
	const char *left_out_example;
};

/* A symbol's name in the forms that a pattern may match. */
struct name_forms {
	const char *mangled;
	const char *suffix; /* of a copy that the compiler made, such as ".isra.0"; or "" */
	struct demangled bare;
	char shown[sizeof(struct demangled) + NAME_MAX];
};

struct traced_functions traced_functions_empty(const struct probe_objects *objects)
{
	return (struct traced_functions){ .probes = { objects } };
}

void traced_functions_release(struct traced_functions *traced)
{
	names_release(&traced->names);
	TABLE_RELEASE(&traced->functions);
	probe_set_release(&traced->probes);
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

static void list_forms(const char *name, struct name_forms *out)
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

static bool matches(const char *pattern, const struct name_forms *forms)
{
	return fits(pattern, forms->bare.text) || fits(pattern, forms->mangled) ||
	       (*forms->suffix && fits(pattern, forms->shown));
}

static bool is_wanted(const struct function_search *search, const struct name_forms *forms)
{
	/* A cold part is jumped to, not called: it is followed with its function. */
	if (strstr(forms->suffix, ".cold"))
		return false;
	for (size_t i = 0; i < search->options->pattern_count; i++)
		if (matches(search->options->patterns[i], forms))
			return true;
	return false;
}

static void note_outcome(struct function_search *search, const struct name_forms *forms,
			 enum pattern_outcome outcome)
{
	if (outcome != MATCHED && !search->left_out_count++)
		search->left_out_example = forms->mangled;
	for (size_t i = 0; i < search->options->pattern_count; i++)
		if (search->outcomes[i] < outcome && matches(search->options->patterns[i], forms))
			search->outcomes[i] = outcome;
}

static bool is_go(const struct probe_object *object)
{
	GElf_Shdr header;

	return elf_file_section(object->file, ".go.buildinfo", &header) ||
	       elf_file_section(object->file, ".gopclntab", &header);
}

static struct error *trace(struct function_search *search, struct code_range range,
			   const char *name, bool *is_probed)
{
	struct traced_functions *traced = search->traced;
	struct traced_function_key key = {
		.object = traced->probes.objects->items[range.start.object].name
	};
	struct entry_request request = { PROBE_ENTER, .may_be_late = !search->options->events.count,
					 .wants_exits = true };
	struct traced_function *function;
	bool is_new;

	TRY(names_keep(&traced->names, name, &key.name));
	TRY(TABLE_INTERN(&traced->functions, key, &function, &is_new));
	request.function = function - traced->functions.items;
	if (traced->functions.count > PROBE_MOST_FUNCTIONS)
		return error_hint(error_create("the patterns match more than %d functions",
					       PROBE_MOST_FUNCTIONS),
				  "narrow them, or choose objects with --object");
	TRY(probe_set_add_function(&traced->probes, range, request, is_probed));
	if (!*is_probed && is_new)
		TABLE_REMOVE(&traced->functions, key);
	return NULL;
}

/* Of a function's aliases, show the one that reports would, if it matches; else the first match. */
static struct error *trace_symbol(struct function_search *search, size_t index,
				  struct elf_symbol symbol, enum pattern_outcome *outcome)
{
	const struct elf_symbols *symbols = search->traced->probes.objects->items[index].symbols;
	struct code_range range = { { index, symbol.address }, symbol.size };
	struct name_forms forms;
	struct elf_symbol best;
	bool is_probed = false;

	if (!elf_symbols_find(symbols, symbol.address, &best) || best.address != symbol.address ||
	    best.is_indirect)
		best = symbol;
	list_forms(best.name, &forms);
	if (!is_wanted(search, &forms))
		list_forms(symbol.name, &forms);
	TRY(trace(search, range, forms.shown, &is_probed));
	*outcome = is_probed ? MATCHED : MATCHED_UNPROBEABLE;
	return NULL;
}

static struct error *search_object(struct function_search *search, size_t index)
{
	const struct probe_object *object = &search->traced->probes.objects->items[index];
	bool is_refused = is_go(object);
	enum pattern_outcome outcome = MATCHED_GO;
	uint64_t last_address = 0;
	struct name_forms forms;

	for (size_t i = 0; i < elf_symbols_count(object->symbols); i++) {
		struct elf_symbol symbol = elf_symbols_at(object->symbols, i);

		if (symbol.is_label || is_plt_stub(symbol.name))
			continue;
		list_forms(symbol.name, &forms);
		if (!is_wanted(search, &forms))
			continue;
		if (symbol.is_indirect) {
			note_outcome(search, &forms, MATCHED_INDIRECT);
			continue;
		}
		if (!is_refused && symbol.address != last_address)
			TRY(trace_symbol(search, index, symbol, &outcome));
		last_address = symbol.address;
		note_outcome(search, &forms, outcome);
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

static struct error *check_outcome(const struct probe_objects *objects, const char *pattern,
				   enum pattern_outcome outcome)
{
	if (outcome == MATCHED)
		return NULL;
	if (outcome == MATCHED_INDIRECT)
		return error_hint(error_create("cannot trace '%s': it is an IFUNC, so the loader "
					       "chooses one of several versions",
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

static struct error *add_hooks(struct probe_set *probes, const struct runtime_hook *list)
{
	for (const struct runtime_hook *hook = list; hook->name; hook++) {
		struct entry_request request = { hook->actions,
						 .wants_exits = hook->actions & PROBE_ALLOCATE };
		struct elf_symbol symbol;
		size_t position = 0;
		uint32_t object;
		bool is_probed = false;

		while (probe_objects_next_named(probes->objects, hook->name, &position, &object,
						&symbol))
			if (!symbol.is_indirect)
				TRY(probe_set_add_function(
					probes,
					(struct code_range){ { object, symbol.address },
							     symbol.size },
					request, &is_probed));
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

static struct error *add_allocators(struct probe_set *probes)
{
	if (!is_defined(probes->objects, "malloc"))
		return error_hint(error_create("cannot count bytes: the target has no malloc"),
				  "a static program must keep its symbols; or leave out --memory");
	return add_hooks(probes, allocators);
}

static struct error *add_starts(struct probe_set *probes)
{
	for (size_t i = 0; i < probes->objects->count; i++) {
		const struct probe_object *object = &probes->objects->items[i];

		if (object->starts_first)
			TRY(probe_set_add(
				probes,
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

/* Whether a signal handler or code loaded later might unwind or switch a stack. */
static bool may_disturb_stacks(const struct probe_objects *objects)
{
	static const char *const libc[] = { "__libc_start_main", NULL };
	static const char *const escapes[] = { "dlopen", "dlmopen", "pthread_setcanceltype", NULL };
	static const char *const handlers[] = { "sigaction",	 "__sigaction", "signal",
						"__sysv_signal", "sysv_signal", "bsd_signal",
						"sigset",	 NULL };
	static const char *const stack_users[] = { "sigaltstack", "makecontext", "swapcontext",
						   "backtrace", NULL };
	GElf_Shdr header;

	ARRAY_EACH(object, objects)
		if (is_go(object) || !elf_file_section(object->file, ".dynsym", &header))
			return true;
	/* With libc linked statically, the imports do not show what the program can do. */
	if (!imports_any(objects, libc) || imports_any(objects, escapes))
		return true;
	return imports_any(objects, handlers) &&
	       (imports_any(objects, stack_users) || is_defined(objects, "_Unwind_RaiseException"));
}

struct error *traced_functions_find(struct traced_functions *traced,
				    const struct calls_options *options)
{
	const struct probe_objects *objects = traced->probes.objects;
	AUTO_FREE enum pattern_outcome *outcomes =
		calloc(options->pattern_count, sizeof(*outcomes));
	struct function_search search = { traced, options, outcomes };

	TRY_ALLOC(outcomes);
	traced->probes.may_use_uretprobes =
		attach_allows_uretprobes() && !may_disturb_stacks(objects);
	for (size_t i = 0; i < objects->count; i++)
		if (objects->items[i].is_chosen)
			TRY(search_object(&search, i));
	for (size_t i = 0; i < options->pattern_count; i++)
		TRY(check_outcome(objects, options->patterns[i], outcomes[i]));
	if (search.left_out_count)
		notice(options->messages, "left out %s that cannot be probed, such as %s",
		       search.left_out_count == 1 ? "a function" : "functions",
		       search.left_out_example);
	if (options->memory)
		TRY(add_allocators(&traced->probes));
	TRY(add_hooks(&traced->probes, hooks));
	return add_starts(&traced->probes);
}
