#include "heap/launch.h"

#include <errno.h>
#include <fcntl.h>

#include "base/text.h"

#define USE_PAGE_FAULTS "`-e page-faults` in place of --heap shows who touches new memory"

void heap_launch_release(struct heap_launch *launch)
{
	heap_channel_destroy(launch->channel);
	free(launch->preload);
}

static struct error *find_library(char **out)
{
	/* In a build folder, and from PREFIX/bin. */
	static const char *const places[] = { ".", "../lib/pmcprof" };
	AUTO_FREE char *folder = realpath("/proc/self/exe", NULL);

	if (!folder)
		return error_system(errno, "cannot find pmcprof's own folder");
	*strrchr(folder, '/') = '\0';
	for (size_t i = 0; i < COUNT_OF(places) && !*out; i++) {
		AUTO_FREE char *path = NULL;

		TRY_ALLOC(path = text_format("%s/%s/" HEAP_LIBRARY, folder, places[i]));
		*out = realpath(path, NULL);
	}
	if (!*out)
		return error_hint(error_create("--heap needs " HEAP_LIBRARY ", which is neither in "
					       "%s nor in ../lib/pmcprof from there",
					       folder),
				  "install all of pmcprof, or copy that file beside the program");
	if (strpbrk(*out, " :"))
		return error_hint(error_create("LD_PRELOAD cannot name %s", *out),
				  "move pmcprof to a folder whose path has no space and no colon");
	return NULL;
}

static void set_environment(const void *context)
{
	const struct heap_launch *launch = context;

	setenv("LD_PRELOAD", launch->preload, true);
	setenv(HEAP_VARIABLE, heap_channel_address(launch->channel), true);
}

struct error *heap_launch_prepare(struct heap_launch *launch, uint32_t interval_bytes,
				  struct target_options *target)
{
	struct target_options others = *target;
	const char *theirs = getenv("LD_PRELOAD") ?: "";
	AUTO_FREE char *library = NULL;

	others.command = NULL;
	if (target_options_are_set(&others))
		return error_hint(
			error_usage("--heap cannot enter a running process: it preloads a library"),
			"start the program with `pmcprof record --heap -- COMMAND`; for one that "
			"runs already, " USE_PAGE_FAULTS
			", and `pmcprof calls --memory` traces each allocation");
	TRY(find_library(&library));
	/* Ours comes first, so that it also sees the calls of an allocator that is preloaded. */
	TRY_ALLOC(launch->preload = text_format("%s%s%s", library, *theirs ? ":" : "", theirs));
	TRY(heap_channel_create(interval_bytes, &launch->channel));
	target->before_exec = set_environment;
	target->before_exec_context = launch;
	return NULL;
}

bool heap_file_is_go(const struct elf_file *file)
{
	GElf_Shdr header;

	return elf_file_section(file, ".go.buildinfo", &header) ||
	       elf_file_section(file, ".gopclntab", &header);
}

/* The loader, which can be run as a program, has no interpreter either. */
static bool is_static(struct elf_file *file)
{
	size_t count;
	const GElf_Phdr *segments = elf_file_segments(file, &count);
	bool is_library = false;

	for (const GElf_Phdr *segment = segments; segment < segments + count; segment++) {
		const Elf_Data *data = segment->p_type == PT_DYNAMIC
					       ? elf_file_chunk(file, segment->p_offset,
								segment->p_filesz, ELF_T_DYN)
					       : NULL;
		GElf_Dyn entry;

		if (segment->p_type == PT_INTERP)
			return false;
		for (int i = 0; data && gelf_getdyn((Elf_Data *)data, i, &entry); i++)
			is_library |= entry.d_tag == DT_SONAME;
	}
	return !is_library;
}

struct error *heap_launch_check(const char *program)
{
	int fd = open(program, O_RDONLY | O_CLOEXEC);
	AUTO(elf_file) *file = NULL;

	/* What a script runs is checked while it is recorded. */
	if (fd < 0 || !error_absent(elf_file_open(fd, &file)))
		return NULL;
	if (heap_file_is_go(file))
		return error_hint(error_create("%s is a Go program, and Go does not allocate with "
					       "malloc",
					       program),
				  "use Go's own heap profile (runtime/pprof and `go tool pprof`); "
				  "or " USE_PAGE_FAULTS);
	if (is_static(file))
		return error_hint(error_create("%s is linked statically, so --heap cannot preload "
					       "its library",
					       program),
				  "link it dynamically; or " USE_PAGE_FAULTS
				  ", and `pmcprof calls --memory` traces each allocation");
	return NULL;
}
