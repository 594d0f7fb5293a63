#include "elf/vdso.h"

#include <link.h>
#include <sys/auxv.h>

struct elf_file *vdso_open(void)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	struct elf_file *file = NULL;

	/* The section headers come last in the image. */
	if (header)
		error_destroy(elf_file_from_memory(
			header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize,
			&file));
	return file;
}
