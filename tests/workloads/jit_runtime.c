/*
 * jit_runtime SCENARIO: generates code and names it as runtimes do. A function called NAME runs
 * only below with_NAME, so every sample shows which name is right. It prints its map's path.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

/* It counts its argument down, in a frame with a frame pointer. */
#ifdef __aarch64__
static const uint32_t countdown[] = { 0xa9bf7bfd, 0x910003fd, 0xf1000400,
				      0x54ffffe1, 0xa8c17bfd, 0xd65f03c0 };
#else
static const uint8_t countdown[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
				     0xcf, 0x75, 0xfb, 0x5d, 0xc3 };
#endif

enum {
	PAGE_BYTES = 65536,
	RWX = PROT_READ | PROT_WRITE | PROT_EXEC
};

static char map_path[64];
static FILE *dump;

static char *fill(char *code)
{
	if (code == MAP_FAILED)
		exit(1);
	memcpy(code, countdown, sizeof(countdown));
	__builtin___clear_cache(code, code + sizeof(countdown));
	return code;
}

static char *generate(void)
{
	return fill(mmap(NULL, PAGE_BYTES, RWX, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

/* As JITs do that never have a page both writable and executable. */
static char *generate_in_file(int sharing)
{
	int fd = open("code", O_RDWR | O_CREAT, 0700);

	if (ftruncate(fd, 2L * PAGE_BYTES) != 0)
		exit(1);

	char *code = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_EXEC, sharing, fd, PAGE_BYTES);

	fill(mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, PAGE_BYTES));
	return code;
}

static void list(const char *code, const char *name, const char *mode)
{
	FILE *map = fopen(map_path, mode);

	fprintf(map, "%lx %zx %s\n", (unsigned long)code, sizeof(countdown), name);
	fclose(map);
}

static void put(uint64_t value, size_t size)
{
	fwrite(&value, size, 1, dump);
}

static void start_record(uint32_t kind, size_t size)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	put(kind, 4);
	put(16 + size, 4);
	put((uint64_t)now.tv_sec * 1000000000 + now.tv_nsec, 8);
}

/* The records stay in stdio's buffer until the process exits. */
static void open_dump(void)
{
	static char buffer[1 << 16];
	char path[64];

	sprintf(path, "jit-%d.dump", getpid());
	dump = fopen(path, "w+");
	setvbuf(dump, buffer, _IOFBF, sizeof(buffer));
	if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
		exit(1);
	put(0x4a695444, 4);
	put(1, 4);
	put(40, 8);
	put((uint64_t)getpid() << 32, 8);
	put(0, 8);
	put(0, 8);
}

static void add_to_dump(const char *code, const char *name, uint32_t line)
{
	start_record(2, 32 + sizeof("script.js"));
	put((uintptr_t)code, 8);
	put(1, 8);
	put((uintptr_t)code, 8);
	put(line, 8);
	fwrite("script.js", sizeof("script.js"), 1, dump);

	start_record(0, 40 + strlen(name) + 1 + sizeof(countdown));
	put(getpid(), 4);
	put(getpid(), 4);
	put((uintptr_t)code, 8);
	put((uintptr_t)code, 8);
	put(sizeof(countdown), 8);
	put(line, 8);
	fwrite(name, strlen(name) + 1, 1, dump);
	fwrite(countdown, sizeof(countdown), 1, dump);
}

#define RUNNER(name)                                                                               \
	KEEP static void with_##name(char *code, int length_ms)                                    \
	{                                                                                          \
		FOR_CPU_MS(length_ms)                                                              \
			((void (*)(long))code)(300000);                                            \
	}

RUNNER(First)
RUNNER(Second)

static void reuse(void)
{
	char *code = generate();

	for (int round = 0; round < 3; round++) {
		list(code, "First", "a");
		with_First(code, 50);
		list(code, "Second", "a");
		with_Second(code, 50);
	}
}

/* Each snapshot is made after the work, as by `jcmd PID Compiler.perfmap`. */
static void snapshots(void)
{
	char *code = generate(), *other = generate();

	with_First(code, 100);
	list(code, "First", "w");
	usleep(300000);
	with_Second(code, 100);
	with_Second(other, 100);
	list(code, "Second", "w");
	list(other, "Second", "a");
}

/* The child runs First, which it has inherited, while its parent puts Second in its place. */
static void inherit(void)
{
	char *code = generate();

	list(code, "First", "w");
	with_First(code, 30);
	if (fork() == 0) {
		with_First(code, 200);
		_exit(0);
	}
	with_First(code, 30);
	list(code, "Second", "a");
	with_Second(code, 100);
	wait(NULL);
}

static void dump_late(void)
{
	char *code = generate();

	open_dump();
	add_to_dump(code, "First", 11);
	fflush(dump);
	with_First(code, 100);
	usleep(300000);
	add_to_dump(code, "Second", 22);
	with_Second(code, 100);
	usleep(300000);
}

static void dump_at_once(void)
{
	char *code = generate();

	open_dump();
	for (int round = 0; round < 10; round++) {
		add_to_dump(code, "First", 11);
		fflush(dump);
		with_First(code, 10);
		add_to_dump(code, "Second", 22);
		fflush(dump);
		with_Second(code, 10);
	}
}

/* The map is the file "prepared", put in place by link or symlink, with one line more. */
static void use_prepared(int (*put_in_place)(const char *, const char *), int length_ms)
{
	char *code = generate();
	char *prepared = realpath("prepared", NULL);

	if (!prepared || put_in_place(prepared, map_path) != 0)
		exit(1);
	free(prepared);
	list(code, "First", "a");
	with_First(code, length_ms);
}

static void run_once(char *code)
{
	list(code, "First", "w");
	with_First(code, 150);
}

int main(int argc, char **argv)
{
	const char *scenario = argc > 1 ? argv[1] : "";

	sprintf(map_path, "/tmp/perf-%d.map", getpid());
	puts(map_path);
	fflush(stdout);
	if (strcmp(scenario, "reuse") == 0)
		reuse();
	else if (strcmp(scenario, "snapshots") == 0)
		snapshots();
	else if (strcmp(scenario, "inherit") == 0)
		inherit();
	else if (strcmp(scenario, "dump") == 0)
		dump_at_once();
	else if (strcmp(scenario, "dump-late") == 0)
		dump_late();
	else if (strcmp(scenario, "shared-file") == 0)
		run_once(generate_in_file(MAP_SHARED));
	else if (strcmp(scenario, "private-file") == 0)
		run_once(generate_in_file(MAP_PRIVATE));
	else if (strcmp(scenario, "symlink") == 0)
		use_prepared(symlink, argc > 2 ? (int)strtol(argv[2], NULL, 10) : 150);
	else if (strcmp(scenario, "link") == 0)
		use_prepared(link, 150);
	else
		return 2;
	return 0;
}
