#include "inkernel/kernel_types.h"

#include <errno.h>
#include <linux/btf.h>
#include <string.h>

#include "base/array.h"

#define NOT_FOUND UINT32_MAX

enum {
	LEAST_MEMBERS = 32,
	LEAST_SMALL_MEMBERS = 8,
	NAME_BYTES = 64,
	KIND_ENUM64 = 19, /* newer than some headers that we build with */
};

struct type_search {
	FILE *file;
	uint64_t strings_offset;
	const struct kernel_member *members;
	size_t count;
	size_t missing;
	unsigned least_members;
};

struct type_name {
	char text[NAME_BYTES];
};

static struct type_name read_name(const struct type_search *search, uint32_t offset)
{
	struct type_name name = { "" };

	if (pread(fileno(search->file), name.text, sizeof(name.text) - 1,
		  (off_t)(search->strings_offset + offset)) < 0)
		name.text[0] = 0;
	return name;
}

/* What follows a type's own record; SIZE_MAX for a kind that is newer than this code. */
static size_t trailing_bytes(const struct btf_type *type)
{
	size_t count = BTF_INFO_VLEN(type->info);

	switch (BTF_INFO_KIND(type->info)) {
	case BTF_KIND_INT:
	case BTF_KIND_VAR:
	case BTF_KIND_DECL_TAG:
		return sizeof(uint32_t);
	case BTF_KIND_ARRAY:
		return sizeof(struct btf_array);
	case BTF_KIND_ENUM:
	case BTF_KIND_FUNC_PROTO:
		return count * 2 * sizeof(uint32_t);
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
	case BTF_KIND_DATASEC:
	case KIND_ENUM64:
		return count * 3 * sizeof(uint32_t);
	default:
		return BTF_INFO_KIND(type->info) < KIND_ENUM64 ? 0 : SIZE_MAX;
	}
}

static bool wants_structure(const struct type_search *search, const char *structure)
{
	for (size_t i = 0; i < search->count; i++)
		if (strcmp(search->members[i].structure, structure) == 0)
			return true;
	return false;
}

static void note_member(struct type_search *search, const char *structure,
			const struct btf_member *member)
{
	struct type_name name = read_name(search, member->name_off);

	for (const struct kernel_member *wanted = search->members;
	     wanted < search->members + search->count; wanted++)
		if (*wanted->offset_bytes == NOT_FOUND && strcmp(wanted->name, name.text) == 0 &&
		    strcmp(wanted->structure, structure) == 0) {
			*wanted->offset_bytes = BTF_MEMBER_BIT_OFFSET(member->offset) / 8;
			search->missing--;
		}
}

/* Returns the size of the next type, or 0 if it cannot be read. */
static size_t read_type(struct type_search *search)
{
	struct type_name name = { "" };
	struct btf_member member;
	struct btf_type type;

	if (!fread_unlocked(&type, sizeof(type), 1, search->file))
		return 0;

	size_t size = trailing_bytes(&type);

	bool is_large = BTF_INFO_KIND(type.info) == BTF_KIND_STRUCT &&
			BTF_INFO_VLEN(type.info) >= search->least_members;

	if (is_large)
		name = read_name(search, type.name_off);

	bool is_wanted = is_large && wants_structure(search, name.text);

	for (size_t done = 0; done < size; done += sizeof(member)) {
		if (size == SIZE_MAX ||
		    !fread_unlocked(&member, MIN(size - done, sizeof(member)), 1, search->file))
			return 0;
		if (is_wanted)
			note_member(search, name.text, &member);
	}
	return sizeof(type) + size;
}

static struct error *find(const char *path, const struct kernel_member *members, size_t count,
			  unsigned least_members)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	struct btf_header header;

	if (!file)
		return error_system(errno, "cannot read %s", path);
	if (!fread(&header, sizeof(header), 1, file) || header.magic != BTF_MAGIC ||
	    fseeko(file, (off_t)header.hdr_len + header.type_off, SEEK_SET) != 0)
		return error_create("%s is not BTF", path);

	struct type_search search = { file,    (uint64_t)header.hdr_len + header.str_off,
				      members, count,
				      count,   least_members };

	for (size_t i = 0; i < count; i++)
		*members[i].offset_bytes = NOT_FOUND;
	for (size_t done = 0, size = 1; search.missing && size && done < header.type_len;
	     done += size)
		size = read_type(&search);
	for (size_t i = 0; i < count; i++)
		if (*members[i].offset_bytes == NOT_FOUND)
			return error_create("%s does not describe %s in struct %s", path,
					    members[i].name, members[i].structure);
	return NULL;
}

struct error *kernel_types_find(const char *path, const struct kernel_member *members, size_t count)
{
	return find(path, members, count, LEAST_MEMBERS);
}

struct error *kernel_types_find_small(const char *path, const struct kernel_member *members,
				      size_t count)
{
	return find(path, members, count, LEAST_SMALL_MEMBERS);
}
