#include "export/optimised_object.h"

#include <fnmatch.h>

#include "base/buffer.h"
#include "base/text.h"

enum {
	LARGEST_FUNCTION_BYTES = 16 << 20,
	MOST_LISTED_OBJECTS = 6,
	FEW_SAMPLES = 5000,
};

struct sampled_object {
	uint32_t id;
	uint64_t samples;
};

struct sampled_objects {
	ARRAY_MEMBERS(struct sampled_object);
};

static const struct log_frame *leaf_of(const struct analysis *analysis,
				       const struct profile_entry *entry)
{
	const struct catalog *catalog = analysis->catalog;

	if (!selection_has(&analysis->selection, entry->event) || entry->stack < LOG_FIRST_NODE)
		return NULL;

	const struct log_frame *frame =
		catalog_frame(catalog, catalog_node(catalog, entry->stack)->frame);

	/* After --hide, a stack may end at a call, which did not run as often as its callee. */
	return frame->flags ? NULL : frame;
}

static int compare_samples(const void *first, const void *second)
{
	const struct sampled_object *a = first, *b = second;

	return COMPARE(b->samples, a->samples) ?: COMPARE(a->id, b->id);
}

static struct error *list_objects(const struct optimised_object *object,
				  struct sampled_objects *out)
{
	const struct analysis *analysis = object->analysis;
	const struct symbolizer *symbolizer = analysis->catalog->symbolizer;
	size_t kept = 0;

	TRY(ARRAY_RESIZE(out, symbolizer_object_count(symbolizer)));
	ARRAY_EACH(entry, &analysis->profile.entries) {
		const struct log_frame *leaf = leaf_of(analysis, entry);

		if (leaf)
			out->items[leaf->object].samples += entry->weight.samples;
	}
	ARRAY_EACH(edge, &object->edges)
		out->items[edge->key.from.object].samples += edge->taken;
	for (uint32_t id = 0; id < out->count; id++) {
		enum log_object_kind kind = symbolizer_object(symbolizer, id)->kind;

		if (out->items[id].samples &&
		    (kind == LOG_OBJECT_FILE || kind == LOG_OBJECT_KERNEL))
			out->items[kept++] = (struct sampled_object){ id, out->items[id].samples };
	}
	out->count = kept;
	ARRAY_SORT(out, compare_samples);
	return NULL;
}

static bool is_wanted(const struct log_object *object, const char *wanted)
{
	if (!wanted)
		return object->kind == LOG_OBJECT_FILE &&
		       fnmatch("?(/usr)/lib?(32|64)/*", object->path, FNM_EXTMATCH) != 0;
	wanted += *wanted == '@';
	if (object->kind == LOG_OBJECT_KERNEL)
		return strcasecmp(wanted, "kernel") == 0;
	return strcmp(basename(wanted), basename(object->path)) == 0 ||
	       fnmatch(wanted, basename(object->path), FNM_CASEFOLD) == 0;
}

static struct error *no_such_object(const struct symbolizer *symbolizer,
				    const struct sampled_objects *sampled, const char *wanted)
{
	SCOPED(buffer) names = { 0 };

	if (!sampled->count)
		return error_hint(error_create("no program or library has samples"),
				  "record a run of some seconds, and check the filters");
	for (size_t i = 0; i < MIN(sampled->count, MOST_LISTED_OBJECTS); i++) {
		const char *name = symbolizer_object_name(symbolizer, sampled->items[i].id);

		buffer_append(&names, ", ", i ? 2 : 0);
		buffer_append(&names, name, strlen(name));
	}
	TRY(buffer_check(&names));
	return error_hint(wanted ? error_create("no sampled object is called %s", wanted)
				 : error_create("only the system's libraries have samples"),
			  "give --object one of: %.*s", (int)names.size, names.bytes);
}

static struct error *choose(struct optimised_object *object, const char *wanted)
{
	const struct symbolizer *symbolizer = object->analysis->catalog->symbolizer;
	AUTO_ARRAY struct sampled_objects sampled = { 0 };
	size_t matches = 0;

	TRY(list_objects(object, &sampled));
	ARRAY_EACH(candidate, &sampled)
		if (wanted &&
		    strcmp(symbolizer_object(symbolizer, candidate->id)->path, wanted) == 0) {
			object->id = candidate->id;
			return NULL;
		}
	ARRAY_EACH(candidate, &sampled)
		if (is_wanted(symbolizer_object(symbolizer, candidate->id), wanted) && !matches++)
			object->id = candidate->id;
	if (!matches)
		return no_such_object(symbolizer, &sampled, wanted);
	if (matches > 1)
		notice(object->messages,
		       "of %zu objects, taking %s, which has the most samples; --object chooses another",
		       matches, symbolizer_object(symbolizer, object->id)->path);
	return NULL;
}

static struct error *add_weight(struct optimised_object *object, uint64_t offset, uint64_t weight)
{
	struct optimised_function *function;
	struct symbol_place place;

	object->weight += weight;
	TRY(symbolizer_resolve(object->analysis->catalog->symbolizer,
			       (struct log_frame){ offset, object->id }, SYMBOL_FUNCTION, &place));
	if (!place.mangled_name || place.function_size > LARGEST_FUNCTION_BYTES)
		return NULL;
	if (strstr(place.mangled_name, "@plt")) {
		object->weight -= weight;
		return NULL;
	}
	TRY(TABLE_INTERN(&object->functions, place.function_offset, &function, NULL));
	function->address = place.address - offset + place.function_offset;
	function->size = place.function_size;
	function->name = place.mangled_name;
	function->weight += weight;
	return NULL;
}

static struct error *add_hits(struct optimised_object *object)
{
	ARRAY_EACH(entry, &object->analysis->profile.entries) {
		const struct log_frame *leaf = leaf_of(object->analysis, entry);
		struct code_hit *hit;

		if (!leaf || leaf->object != object->id)
			continue;
		TRY(TABLE_INTERN(&object->hits, leaf->offset, &hit, NULL));
		hit->samples += entry->weight.samples;
	}
	ARRAY_EACH(hit, &object->hits)
		TRY(add_weight(object, hit->key, hit->samples));
	return NULL;
}

static const struct arch *arch_of_file(const struct elf_file *file)
{
	unsigned machine = elf_file_header(file)->e_machine;

	if (machine == EM_X86_64)
		return arch_find("x86_64");
	return machine == EM_AARCH64 ? arch_find("aarch64") : NULL;
}

struct error *optimised_object_load(const struct export_options *options,
				    struct optimised_object *out)
{
	SCOPED(attribute_sums) sums = { 0 };

	out->messages = load_warning_stream(&options->profile);
	TRY(analysis_create_with_branches(&options->profile, &sums, &out->analysis));

	const struct catalog *catalog = out->analysis->catalog;

	if (!catalog->events.count)
		return export_error_no_event();
	TRY(branch_edges_sum(catalog, &sums, &out->edges));
	TRY(choose(out, options->object));
	out->name = symbolizer_object_name(catalog->symbolizer, out->id);
	TRY(symbolizer_object_file(catalog->symbolizer, out->id, &out->file));
	if (!out->file)
		return error_hint(
			error_create("the recorded build of %s was not found", out->name),
			"say where it is with --symbols or --sysroot, or record the present build");
	out->arch = arch_of_file(out->file);
	TRY(branch_runs_sum(catalog, &sums, out->id, &out->runs));
	out->has_branches = out->runs.count;
	if (!out->has_branches) {
		branch_edges_release(&out->edges);
		return add_hits(out);
	}
	ARRAY_EACH(run, &out->runs)
		TRY(add_weight(out, run->start, run->count));
	return NULL;
}

void optimised_object_release(struct optimised_object *object)
{
	branch_edges_release(&object->edges);
	branch_runs_release(&object->runs);
	TABLE_RELEASE(&object->hits);
	TABLE_RELEASE(&object->functions);
	analysis_cleanup(&object->analysis);
}

struct error *optimised_function_decode(const struct optimised_object *object,
					const struct optimised_function *function,
					struct optimised_insns *out)
{
	AUTO_FREE uint8_t *code = NULL;

	TRY_ALLOC(code = malloc(function->size + 1));
	if (!elf_file_read(object->file, function->key, code, function->size))
		return NULL;
	for (uint64_t at = 0; at < function->size;) {
		struct insn insn = { function->key + at };

		if (!object->arch->decode(cursor_over(code + at, function->size - at), &insn))
			break;
		TRY(ARRAY_PUSH(out, (struct optimised_insn){
					    insn.address, insn_end(&insn), insn.target, insn.flow,
					    !insn_ends_block(&insn), insn.is_padding }));
		at += insn.length;
	}
	return NULL;
}

bool optimised_name_is_writable(const char *name)
{
	if (!name || strchr("0123456789#![", *name))
		return false;
	for (; *name; name++)
		if ((unsigned char)*name <= ' ' || *name == 0x7f)
			return false;
	return true;
}

void optimised_object_tell(const struct optimised_object *object, uint64_t used_weight,
			   const char *why_unused)
{
	notice(object->messages, "the profile of %s is from %s %s", object->name,
	       text_count(used_weight).text, object->has_branches ? "branch records" : "samples");
	if (percent_of(object->weight - used_weight, object->weight) >= 1)
		notice(object->messages, "%.0f%% more are left out: %s",
		       percent_of(object->weight - used_weight, used_weight), why_unused);
	if (used_weight < FEW_SAMPLES)
		notice(object->messages,
		       "that is few: code without any counts as cold, so record for longer or raise -F");
}
