#include "symbol/running_kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "elf/identity.h"
#include "symbol/kallsyms.h"
#include "symbol/kernel_query.h"

#define ANCHOR "_stext"
#define LEAST_CHECK_INTERVAL_NS (10 * NS_PER_MS)
#define FIRST_RETRY_NS (500 * NS_PER_MS)
#define LONGEST_RETRY_NS (60 * NS_PER_S)

enum {
	/* Each of these is done no more often than so many times what it took. */
	CHECK_COST_FACTOR = 100,
	BPF_RELOAD_COST_FACTOR = 20,
	LONGEST_MODULE_NAME = 63
};

/* Hashes that change when something is loaded or unloaded. */
struct loaded_code {
	uint64_t modules;
	uint64_t bpf; /* 0 without CAP_SYS_ADMIN */
};

struct running_kernel {
	bool has_started;
	struct kallsyms *symbols;   /* NULL if they are hidden or cannot be read */
	struct kernel_query *query; /* spares reading them, but for modules; may be NULL */
	const char *why_nameless;
	struct log_object object;
	uint64_t base;

	struct loaded_code listed;  /* what was loaded when `symbols` was opened */
	struct loaded_code present; /* and at the last check */
	struct buffer modules;	    /* /proc/modules at that check */
	uint64_t revision;
	uint64_t next_check_ns;
	uint64_t next_bpf_reload_ns;
	uint64_t next_retry_ns, retry_interval_ns;

	/* The last module that was found. */
	char module_path[LONGEST_MODULE_NAME + sizeof("[]")];
	struct kernel_place module;
};

struct error *running_kernel_create(struct running_kernel **out)
{
	TRY_ALLOC(*out = calloc(1, sizeof(**out)));
	return NULL;
}

void running_kernel_destroy(struct running_kernel *kernel)
{
	if (!kernel)
		return;
	kallsyms_destroy(kernel->symbols);
	kernel_query_destroy(kernel->query);
	buffer_release(&kernel->modules);
	free(kernel);
}

struct object_id running_kernel_id(const char *module)
{
	SCOPED(buffer) notes = { 0 };
	struct object_id id = { 0 };

	if (module && strchr(module, '/'))
		return id;
	if (error_absent(
		    module ? file_read(&notes, "/sys/module/%s/notes/.note.gnu.build-id", module)
			   : file_read(&notes, "/sys/kernel/notes")))
		elf_build_id_in_notes(notes.bytes, notes.size, 4, &id);
	return id;
}

/* A line of /proc/modules, such as `loop 32768 0 - Live 0xffffffffc0a00000`. */
struct module_line {
	const char *name;
	size_t name_length;
	uint64_t address;
	bool is_live; /* its init code is gone */
};

static bool next_module(const char **rest, struct module_line *out)
{
	if (!*rest || !**rest)
		return false;

	const char *end = strchrnul(*rest, '\n');
	const char *address = memmem(*rest, end - *rest, " 0x", 3);

	*out = (struct module_line){ *rest, strcspn(*rest, " \n"),
				     address ? strtoull(address, NULL, 16) : 0,
				     memmem(*rest, end - *rest, " Live ", 6) != NULL };
	*rest = *end ? end + 1 : end;
	return true;
}

static const char *module_list(const struct running_kernel *kernel)
{
	return kernel->modules.size ? (const char *)kernel->modules.bytes : NULL;
}

static uint64_t hash_bpf_programs(void)
{
	union bpf_attr attr;
	uint64_t hash = 1;

	memset(&attr, 0, sizeof(attr));
	while (syscall(SYS_bpf, BPF_PROG_GET_NEXT_ID, &attr, sizeof(attr)) == 0) {
		attr.start_id = attr.next_id;
		hash = XXH3_64bits_withSeed(&attr.start_id, sizeof(attr.start_id), hash);
	}
	return errno == ENOENT ? hash : 0;
}

static void check_loaded(struct running_kernel *kernel)
{
	uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	struct loaded_code now = { .bpf = hash_bpf_programs() };
	struct module_line line;

	if (!error_absent(file_read(&kernel->modules, "/proc/modules")))
		kernel->modules.size = 0;
	for (const char *rest = module_list(kernel); next_module(&rest, &line);)
		now.modules = XXH3_64bits_withSeed(line.name, line.name_length,
						   now.modules + line.address + line.is_live);
	kernel->revision +=
		now.modules != kernel->present.modules || now.bpf != kernel->present.bpf;
	kernel->present = now;
	kernel->next_check_ns =
		clock_now_ns() +
		MAX((clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) * CHECK_COST_FACTOR,
		    LEAST_CHECK_INTERVAL_NS);
}

uint64_t running_kernel_revision(struct running_kernel *kernel)
{
	if (kernel->symbols && clock_now_ns() >= kernel->next_check_ns)
		check_loaded(kernel);
	return kernel->revision;
}

/* Keeps the list that it has if the file cannot be opened. */
static struct error *open_list(struct running_kernel *kernel)
{
	int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);

	if (fd < 0) {
		kernel->why_nameless = errno == EMFILE ? "too many files are open: raise ulimit -n"
						       : "/proc/kallsyms cannot be read";
		return NULL;
	}
	kallsyms_destroy(TAKE(kernel->symbols));
	kernel->listed = kernel->present;
	kernel->module_path[0] = 0;
	kernel->revision++;
	return kallsyms_create(fd, &kernel->symbols);
}

static struct error *start(struct running_kernel *kernel)
{
	kernel->has_started = true;
	kernel->object = (struct log_object){ .kind = LOG_OBJECT_KERNEL,
					      .path = LOG_KERNEL_PATH,
					      .id = running_kernel_id(NULL),
					      .anchor = "" };
	kernel->retry_interval_ns = FIRST_RETRY_NS;
	TRY(kernel_query_create(&kernel->query));
	check_loaded(kernel);
	TRY(open_list(kernel));
	if (!kernel->symbols)
		return NULL;
	error_absent(kallsyms_find_anchor(kernel->symbols, ANCHOR, &kernel->base));
	if (kernel->base) {
		kernel->object.anchor = ANCHOR;
		return NULL;
	}
	kallsyms_destroy(TAKE(kernel->symbols));
	kernel->why_nameless =
		file_read_number(0, "/proc/sys/kernel/kptr_restrict") >= 2
			? "/proc/kallsyms hides its addresses: lower kernel.kptr_restrict to 1, and "
			  "record with CAP_SYSLOG"
			: "/proc/kallsyms hides its addresses: record with CAP_SYSLOG";
	return NULL;
}

const char *running_kernel_why_nameless(const struct running_kernel *kernel)
{
	return kernel->symbols ? NULL : kernel->why_nameless;
}

struct kernel_place kernel_place_of_bpf(const char *name, uint64_t start, uint64_t size)
{
	struct kernel_place place = {
		{ LOG_OBJECT_MODULE, "[" BPF_MODULE "]", { OBJECT_ID_CODE_HASH, 8 }, .anchor = "" },
		start,
		name,
		start,
		size
	};
	uint64_t hash = XXH3_64bits(name, strlen(name));

	memcpy(place.object.id.bytes, &hash, sizeof(hash));
	return place;
}

static struct kernel_place place_of_module(struct running_kernel *kernel, const char *name)
{
	char path[sizeof(kernel->module_path)];
	struct module_line line;

	snprintf(path, sizeof(path), "[%.*s]", LONGEST_MODULE_NAME, name);
	if (strcmp(path, kernel->module_path) == 0)
		return kernel->module;
	memcpy(kernel->module_path, path, sizeof(path));
	kernel->module = (struct kernel_place){
		{ LOG_OBJECT_MODULE, kernel->module_path, running_kernel_id(name), .anchor = "" },
		kallsyms_module_start(kernel->symbols, name),
	};
	for (const char *rest = module_list(kernel); next_module(&rest, &line);)
		if (line.address && line.name_length == strlen(name) &&
		    memcmp(line.name, name, line.name_length) == 0)
			kernel->module.base = line.address;
	return kernel->module;
}

/* Leaves out->name NULL if the list, as far as it has been read, has no function there. */
static void look_up(struct running_kernel *kernel, uint64_t address, struct kernel_place *out)
{
	struct elf_symbol function;
	const char *module;

	*out = (struct kernel_place){ kernel->object, kernel->base };
	if (!kernel->symbols || !kallsyms_find(kernel->symbols, address, &function, &module))
		return;
	if (strcmp(module, BPF_MODULE) == 0) {
		/* Another program may have that address by now. */
		if (kernel->listed.bpf == kernel->present.bpf)
			*out = kernel_place_of_bpf(function.name, function.address, function.size);
		return;
	}
	if (*module)
		*out = place_of_module(kernel, module);
	out->name = function.name;
	out->start = function.address;
	out->size = function.size;
}

static struct error *read_all(struct running_kernel *kernel, bool afresh)
{
	uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	if (afresh)
		TRY(open_list(kernel));
	TRY(error_context(kallsyms_read_past(kernel->symbols, UINT64_MAX), "/proc/kallsyms"));
	if (afresh)
		kernel->next_bpf_reload_ns =
			clock_now_ns() + (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) *
						 BPF_RELOAD_COST_FACTOR;
	return NULL;
}

/* For an address that the list does not have. */
static bool is_worth_reloading(struct running_kernel *kernel)
{
	uint64_t now_ns = clock_now_ns();

	if (kernel->present.bpf)
		return kernel->listed.bpf != kernel->present.bpf &&
		       now_ns >= kernel->next_bpf_reload_ns;
	/* We cannot tell whether a program has been loaded, so we look, ever more rarely. */
	if (now_ns < kernel->next_retry_ns)
		return false;

	bool is_first = !kernel->next_retry_ns;

	kernel->next_retry_ns = now_ns + kernel->retry_interval_ns;
	kernel->retry_interval_ns = MIN(2 * kernel->retry_interval_ns, LONGEST_RETRY_NS);
	return !is_first;
}

static struct kernel_place place_of_answer(const struct running_kernel *kernel,
					   enum kernel_answer answer,
					   const struct elf_symbol *function)
{
	if (answer == KERNEL_ANSWER_BPF)
		return kernel_place_of_bpf(function->name, function->address, function->size);
	if (answer == KERNEL_ANSWER_NOTHING)
		return (struct kernel_place){ kernel->object, kernel->base };
	return (struct kernel_place){ kernel->object, kernel->base, function->name,
				      function->address, function->size };
}

struct error *running_kernel_find(struct running_kernel *kernel, uint64_t address,
				  struct kernel_place *out)
{
	enum kernel_answer answer = KERNEL_ANSWER_UNSURE;
	struct elf_symbol function;

	if (!kernel->has_started)
		TRY(start(kernel));
	if (kernel->symbols && kernel->query)
		TRY(kernel_query_find(kernel->query, address, &answer, &function));
	if (answer != KERNEL_ANSWER_UNSURE) {
		*out = place_of_answer(kernel, answer, &function);
		return NULL;
	}
	if (kernel->symbols)
		TRY(error_context(kallsyms_read_past(kernel->symbols, address), "/proc/kallsyms"));
	look_up(kernel, address, out);
	if (!kernel->symbols || (out->name && out->object.kind == LOG_OBJECT_KERNEL))
		return NULL;
	running_kernel_revision(kernel);
	/* Modules are listed last, even where they lie below the kernel. */
	TRY(read_all(kernel, kernel->listed.modules != kernel->present.modules));
	look_up(kernel, address, out);
	if (out->name || !is_worth_reloading(kernel))
		return NULL;
	TRY(read_all(kernel, true));
	look_up(kernel, address, out);
	return NULL;
}
