#include "source/rule_image.h"

#include <errno.h>
#include <sys/mman.h>

static const char section_names[] = "\0.shstrtab\0.debug_frame";

enum {
	NAMES_NAME = 1,
	RULES_NAME = sizeof("\0.shstrtab"),
};

static bool add_section(Elf *image, uint32_t name, uint32_t type, const void *bytes, size_t size)
{
	Elf_Scn *section = elf_newscn(image);
	Elf_Data *data = elf_newdata(section);

	if (!data)
		return false;
	*data = (Elf_Data){ (void *)bytes, ELF_T_BYTE, EV_CURRENT, size, .d_align = 1 };
	return gelf_update_shdr(section, &(GElf_Shdr){ .sh_name = name, .sh_type = type });
}

/* Returns its size, or -1. It keeps the class and byte order, which tell how to read the rules. */
static int64_t write_image(int fd, const GElf_Ehdr *original, const Elf_Data *rules)
{
	Elf *image = elf_begin(fd, ELF_C_WRITE, NULL);
	GElf_Ehdr header = *original;

	header.e_phoff = header.e_phnum = 0;
	header.e_shstrndx = 1;

	bool is_made =
		gelf_newehdr(image, header.e_ident[EI_CLASS]) && gelf_update_ehdr(image, &header) &&
		add_section(image, NAMES_NAME, SHT_STRTAB, section_names, sizeof(section_names)) &&
		add_section(image, RULES_NAME, SHT_PROGBITS, rules->d_buf, rules->d_size);
	int64_t size = is_made ? elf_update(image, ELF_C_WRITE) : -1;

	elf_end(image);
	return size;
}

struct error *rule_image_append(struct elf_file *file, struct buffer *out)
{
	const Elf_Data *rules =
		elf_file_section_data(file, elf_file_section(file, ".debug_frame", NULL));

	if (!rules)
		return NULL;

	AUTO_CLOSE int fd = memfd_create("rules", MFD_CLOEXEC);
	int64_t size = fd < 0 ? -1 : write_image(fd, elf_file_header(file), rules);
	uint8_t *room = size < 0 ? NULL : buffer_room(out, size);

	if (!room || pread(fd, room, size, 0) != size)
		return error_system(errno, "cannot copy unwind rules");
	out->size += size;
	return NULL;
}
