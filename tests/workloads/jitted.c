/*
 * jitted anonymous|memfd: runs a loop that it wrote at run time, and names it in perf-PID.map.
 * It prints that file's path.
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

#ifdef __aarch64__
static const uint32_t countdown[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
#else
static const uint8_t countdown[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
#endif

int main(int argc, char **argv)
{
	int fd = argc > 1 && strcmp(argv[1], "memfd") == 0 ? memfd_create("code", 0) : -1;
	char path[64];

	if (fd >= 0 && ftruncate(fd, 4096) != 0)
		return 1;

	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  fd >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, fd, 0);

	sprintf(path, "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "w");

	if (code == MAP_FAILED || !map)
		return 1;
	memcpy(code, countdown, sizeof(countdown));
	__builtin___clear_cache(code, code + sizeof(countdown));
	fprintf(map, "%lx %zx made at run time\n", (unsigned long)code, sizeof(countdown));
	fclose(map);
	puts(path);
	FOR_CPU_MS(300)
		((void (*)(long))code)(1000000);
	return 0;
}
