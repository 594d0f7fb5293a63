#include "elf/vdso.h"

#include <fcntl.h>
#include <link.h>
#include <stdio.h>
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

struct elf_file *vdso_read(uint32_t tid, uint64_t address, uint64_t size)
{
	struct elf_file *file = NULL;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/mem", tid);

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd >= 0)
		error_destroy(elf_file_load(fd, address, size, &file));
	return file;
}
