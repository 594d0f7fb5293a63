/*
 * Runs the function `plugin_main` of libraries that it loads in unusual ways.
 *   loader each LIBRARY...        one after another, and keeps them all
 *   loader moved LIBRARY [wait]   after it has moved the library's code to anonymous pages
 *   loader reused LIBRARY         runs a copy of it where it was, after dlclose
 *   loader inside FILE OFFSET AT  maps the image at OFFSET in FILE, and calls it at address AT
 *   loader self                   moves its own code instead
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

#ifdef PLUGIN

KEEP void plugin_main(void);
void plugin_main(void)
{
	spin(1000000);
}

#else

typedef void plugin(void);

KEEP static void run(plugin *function, int length_ms)
{
	FOR_CPU_MS(length_ms)
		function();
}

static plugin *load(const char *path, void **library)
{
	if (!(*library = dlopen(path, RTLD_NOW)))
		exit(1);
	return (plugin *)dlsym(*library, "plugin_main");
}

/* Puts an anonymous copy of its page at code. If library is given, that is closed in between. */
static void make_anonymous(plugin *code, void *library)
{
	size_t size = getpagesize();
	char *page = (char *)code - (uintptr_t)code % size;
	char *copy = memcpy(malloc(size), page, size);

	if (library)
		dlclose(library);
	if (mmap(page, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		 0) == MAP_FAILED)
		exit(1);
	memcpy(page, copy, size);
	__builtin___clear_cache(page, page + size);
	mprotect(page, size, PROT_READ | PROT_EXEC);
	free(copy);
}

/* The section has a page to itself. */
__asm__(".section moved,\"ax\"; .balign 65536; .subsection 1; .balign 65536; .text");

KEEP __attribute__((section("moved"))) static void moved_function(void)
{
	spin(1000000);
}

static plugin *map_inside(const char *path, off_t offset, uint64_t address)
{
	int fd = open(path, O_RDONLY);
	size_t page = getpagesize();
	/* In the plugin, offsets are addresses. */
	char *code = mmap(NULL, 2 * page, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd,
			  offset + (off_t)(address - address % page));

	if (code == MAP_FAILED)
		exit(1);
	return (plugin *)(code + address % page);
}

int main(int argc, char **argv)
{
	void *library;

	if (argc == 2 && strcmp(argv[1], "self") == 0) {
		make_anonymous(moved_function, NULL);
		run(moved_function, 150);
	} else if (argc == 5 && strcmp(argv[1], "inside") == 0) {
		run(map_inside(argv[2], strtol(argv[3], NULL, 0), strtoul(argv[4], NULL, 0)), 150);
	} else if (argc > 2 && strcmp(argv[1], "each") == 0) {
		for (int i = 2; i < argc; i++)
			run(load(argv[i], &library), 3);
	} else if (argc > 2) {
		plugin *function = load(argv[2], &library);

		make_anonymous(function, strcmp(argv[1], "reused") == 0 ? library : NULL);
		puts("ready");
		fflush(stdout);
		run(function, argc > 3 ? 100000 : 150);
	}
	return 0;
}

#endif
