#include "symbol/rule_files.h"

#include <string.h>
#include <zlib.h>

#include "symbol/local_files.h"

struct rule_files {
	struct rule_supplier supplier;
	struct local_files local;
};

static bool has_rules(const struct elf_file *file, const void *unused)
{
	return file && elf_file_section(file, ".debug_frame", NULL);
}

static struct elf_file *keep_if_useful(struct found_file found)
{
	if (has_rules(found.elf, NULL))
		return found.elf;
	elf_file_destroy(found.elf);
	return NULL;
}

static struct elf_file *open_in_sysroot(struct local_files *local, const struct log_object *object)
{
	struct found_file own = local_file_at(local, "%s", object->path);

	if (!found_file_keep_if_build(&own, &object->id))
		own = local_file_by_id(local, &object->id, "");
	if (has_rules(own.elf, NULL))
		return own.elf;

	struct found_file debug = local_debug_file(local, object->path, &object->id, own);

	elf_file_destroy(own.elf);
	return keep_if_useful(debug);
}

static struct elf_file *open_rules(struct rule_supplier *supplier, const struct log_object *object)
{
	struct local_files *local = &((struct rule_files *)supplier)->local;
	struct tree_query query = { basename(object->path), &object->id, has_rules };
	struct elf_file *file = local->root.sysroot ? open_in_sysroot(local, object) : NULL;

	file = file ?: local_file_in_trees(local, &query).elf;
	if (file || object->id.kind != OBJECT_ID_CODE_HASH)
		return file;

	/* Without a build id, only the stripped file's link leads to a separate debug file. */
	query.accepts = NULL;

	AUTO(elf_file) *own = local_file_in_trees(local, &query).elf;

	return own ? keep_if_useful(local_linked_file_in_trees(local, own)) : NULL;
}

static void destroy_files(struct rule_supplier *supplier)
{
	local_files_release(&((struct rule_files *)supplier)->local);
	free(supplier);
}

/* libelf needs zlib, so even the static recorder has it. */
static uint32_t checksum(uint32_t crc, const void *bytes, size_t size)
{
	return crc32_z(crc, bytes, size);
}

struct error *rule_files_create(const struct rule_places *places, struct rule_supplier **out)
{
	AUTO(rule_supplier) *supplier = NULL;
	struct rule_files *files;

	TRY_ALLOC(files = malloc(sizeof(*files)));
	*files = (struct rule_files){
		{ open_rules, destroy_files, RULES_NOT_FOUND_CURE },
		{ ROOT_OF_HOST, .crc32 = checksum },
	};
	supplier = &files->supplier;
	TRY(root_create(places->sysroot, &files->local.root));
	TRY(symbol_trees_create(&places->folders, &files->local.trees));
	TRY(symbol_trees_load(files->local.trees));
	*out = TAKE(supplier);
	return NULL;
}
