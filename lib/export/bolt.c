/* BOLT's fdata: a line for each edge between two places or, without edges, for each place. */
#include <inttypes.h>

#include "base/names.h"
#include "export/estimated_flow.h"
#include "log/output.h"

struct bolt_symbol {
	uint64_t address;
	uint64_t size;
	const char *name;
	bool is_local;
	bool is_function;
	uint32_t number; /* BOLT calls the local symbols of one name NAME/1, NAME/2 and so on */
};

struct bolt_name_uses {
	uint32_t key;
	uint32_t count;
};

struct bolt_block {
	uint64_t key;	  /* the offset of its first instruction */
	uint64_t jumped;  /* runs that began here after a jump */
	uint64_t entered; /* and after a call or a return */
	bool is_start;
};

struct bolt_profile {
	struct optimised_object object;
	ARRAY(struct bolt_symbol) symbols; /* functions, by address, without aliases */
	uint64_t link_bias;
	TABLE(struct bolt_block) blocks;
	TABLE(struct code_hit) returns;
	struct branch_edges fall_throughs;
};

static void bolt_profile_release(struct bolt_profile *profile)
{
	free(profile->symbols.items);
	TABLE_RELEASE(&profile->blocks);
	TABLE_RELEASE(&profile->returns);
	branch_edges_release(&profile->fall_throughs);
	optimised_object_release(&profile->object);
}

static struct error *number_symbols(struct bolt_profile *profile)
{
	AUTO_TABLE TABLE(struct bolt_name_uses) uses = { 0 };
	SCOPED(names) names = { 0 };
	size_t kept = 0;

	TRY(array_sort_by_key(profile->symbols.items, profile->symbols.count,
			      sizeof(struct bolt_symbol)));
	ARRAY_EACH(symbol, &profile->symbols) {
		struct bolt_name_uses *use;
		uint32_t name;

		if (symbol->is_local) {
			TRY(names_intern(&names, symbol->name, &name));
			TRY(TABLE_INTERN(&uses, name, &use, NULL));
			symbol->number = ++use->count;
		}
		if (symbol->is_function && symbol->size &&
		    optimised_name_is_writable(symbol->name) &&
		    (!kept || profile->symbols.items[kept - 1].address != symbol->address))
			profile->symbols.items[kept++] = *symbol;
	}
	profile->symbols.count = kept;
	return NULL;
}

static struct error *read_symbols(struct bolt_profile *profile)
{
	struct elf_file *file = profile->object.file;
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(file, ".symtab", &header);
	Elf_Data *table = section ? (Elf_Data *)elf_file_section_data(file, section) : NULL;
	GElf_Sym symbol;

	for (int i = 1; table && gelf_getsym(table, i, &symbol); i++) {
		const char *name =
			elf_strptr(elf_file_handle(file), header.sh_link, symbol.st_name);
		unsigned type = GELF_ST_TYPE(symbol.st_info);

		if (name && *name && symbol.st_shndx != SHN_UNDEF && type != STT_FILE)
			TRY(ARRAY_PUSH(
				&profile->symbols,
				(struct bolt_symbol){ symbol.st_value, symbol.st_size, name,
						      GELF_ST_BIND(symbol.st_info) == STB_LOCAL,
						      type == STT_FUNC }));
	}
	return number_symbols(profile);
}

static const struct bolt_symbol *symbol_at(const struct bolt_profile *profile,
					   struct log_frame frame)
{
	uint64_t address = frame.offset + profile->link_bias;
	size_t count = array_count_up_to(profile->symbols.items, profile->symbols.count,
					 sizeof(struct bolt_symbol), address);
	const struct bolt_symbol *last = count ? &profile->symbols.items[count - 1] : NULL;

	return frame.object == profile->object.id && last && address - last->address < last->size
		       ? last
		       : NULL;
}

static struct error *mark_start(struct bolt_profile *profile, uint64_t offset)
{
	struct bolt_block *block;

	TRY(TABLE_INTERN(&profile->blocks, offset, &block, NULL));
	block->is_start = true;
	return NULL;
}

static struct error *add_fall_through(struct bolt_profile *profile,
				      const struct optimised_insn *insn)
{
	const struct bolt_block *next = TABLE_FIND(&profile->blocks, insn->end);
	uint32_t id = profile->object.id;
	struct branch_edge *edge;

	if (!next || !next->is_start || !insn->goes_on)
		return NULL;

	uint64_t count = branch_runs_through(&profile->object.runs, next->key) - next->jumped -
			 (insn->flow == INSN_CALL ? 0 : next->entered);

	if (!count)
		return NULL;
	TRY(TABLE_INTERN(&profile->fall_throughs,
			 ((struct branch_edge_key){ { insn->offset, id }, { next->key, id } }),
			 &edge, NULL));
	edge->taken = count;
	return NULL;
}

/* Records show only taken branches, and BOLT also wants each way from a block into the next. */
static struct error *add_function(struct bolt_profile *profile,
				  const struct optimised_function *function)
{
	AUTO_ARRAY struct optimised_insns insns = { 0 };
	struct code_hit *row;

	TRY(optimised_function_decode(&profile->object, function, &insns));
	ARRAY_EACH(insn, &insns) {
		if (insn->flow == INSN_RETURN)
			TRY(TABLE_INTERN(&profile->returns, insn->offset, &row, NULL));
		if (insn->flow == INSN_BRANCH || insn->flow == INSN_JUMP)
			TRY(mark_start(profile, insn->target));
		if (insn->flow == INSN_BRANCH)
			TRY(mark_start(profile, insn->end));
	}
	for (size_t i = 0; i + 1 < insns.count; i++)
		TRY(add_fall_through(profile, &insns.items[i]));
	return NULL;
}

static struct error *find_fall_throughs(struct bolt_profile *profile)
{
	ARRAY_EACH(run, &profile->object.runs) {
		struct bolt_block *block;

		TRY(TABLE_INTERN(&profile->blocks, run->start, &block, NULL));
		*(run->is_from_inside ? &block->jumped : &block->entered) += run->count;
		block->is_start |= run->is_from_inside;
	}
	ARRAY_EACH(function, &profile->object.functions)
		TRY(add_function(profile, function));
	return NULL;
}

static void write_place(const struct bolt_profile *profile, struct log_frame frame, FILE *stream)
{
	const struct bolt_symbol *symbol = symbol_at(profile, frame);

	if (!symbol) {
		fputs("0 [unknown] 0 ", stream);
		return;
	}
	fprintf(stream, "1 %s", symbol->name);
	if (symbol->is_local)
		fprintf(stream, "/%" PRIu32, symbol->number);
	fprintf(stream, " %" PRIx64 " ", frame.offset + profile->link_bias - symbol->address);
}

static void write_edges(const struct bolt_profile *profile, const struct branch_edges *edges,
			FILE *stream)
{
	ARRAY_EACH(edge, edges) {
		const struct bolt_symbol *from = symbol_at(profile, edge->key.from);

		if (from ? TABLE_FIND(&profile->returns, edge->key.from.offset) != NULL
			 : !symbol_at(profile, edge->key.to))
			continue;
		write_place(profile, edge->key.from, stream);
		write_place(profile, edge->key.to, stream);
		fprintf(stream, "%" PRIu64 " %" PRIu64 "\n", edge->mispredicted, edge->taken);
	}
}

static struct error *write_profile(const void *context, FILE *stream)
{
	const struct bolt_profile *profile = context;
	const struct optimised_object *object = &profile->object;
	const char *event = object->analysis->selection.name;

	if (object->has_branches || object->arch) {
		write_edges(profile, &object->edges, stream);
		write_edges(profile, &profile->fall_throughs, stream);
		return NULL;
	}
	/* BOLT divides a block's samples by its size if the event is cycles or instructions. */
	fprintf(stream, "no_lbr %s:\n", strstr(event, "branch") ? "branches" : "cycles");
	ARRAY_EACH(hit, &object->hits) {
		struct log_frame frame = { hit->key, object->id };

		if (!symbol_at(profile, frame))
			continue;
		write_place(profile, frame, stream);
		fprintf(stream, "%" PRIu64 "\n", hit->samples);
	}
	return NULL;
}

struct error *bolt_export(const struct export_options *options, FILE *standard)
{
	SCOPED(bolt_profile) profile = { 0 };
	const struct optimised_object *object = &profile.object;
	uint64_t used_weight = 0;

	TRY(optimised_object_load(options, &profile.object));
	TRY(read_symbols(&profile));
	profile.link_bias = elf_file_link_bias(object->file);
	ARRAY_EACH(function, &object->functions) {
		profile.link_bias = function->address - function->key;
		if (symbol_at(&profile, (struct log_frame){ function->key, object->id }))
			used_weight += function->weight;
	}
	if (!used_weight)
		return error_hint(
			error_create("%s lacks the symbol table that BOLT needs", object->name),
			"link it with -Wl,--emit-relocs and without -s, leave it unstripped, and "
			"record again");
	if (object->arch)
		TRY(object->has_branches ? find_fall_throughs(&profile)
					 : estimated_flow_add(&profile.object));
	TRY(output_write(options->path, standard, write_profile, &profile));
	optimised_object_tell(object, used_weight, "their code has no symbols");
	if (!elf_file_section(object->file, ".rela.text", NULL))
		notice(object->messages,
		       "BOLT cannot reorder its functions: link it with -Wl,--emit-relocs");
	return NULL;
}
