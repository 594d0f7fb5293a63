#include "symbol/kernel_query.h"

#include <linux/bpf.h>
#include <sys/syscall.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/text.h"

enum {
	ANSWER_BYTES = 640, /* KSYM_NAME_LEN, two numbers and a module */
	FORMAT_BYTES = 8,
	/* A size is the distance to the next symbol, so it may take in a gap between sections. */
	LARGEST_FUNCTION_BYTES = 1 << 20,
};

struct kernel_query {
	int program_fd;
	int answer_fd;
	ARRAY(struct elf_symbol) known; /* by address */
	struct arena names;
	char text[ANSWER_BYTES];
};

/* The kernel wants all unused bytes to be zero, which an initializer does not promise. */
static union bpf_attr *cleared(union bpf_attr *attr)
{
	return memset(attr, 0, sizeof(*attr));
}

static int call_bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

/* An array with one element. */
static int create_map(uint32_t value_bytes, uint32_t flags)
{
	union bpf_attr attr;

	cleared(&attr)->map_type = BPF_MAP_TYPE_ARRAY;
	attr.key_size = sizeof(uint32_t);
	attr.value_size = value_bytes;
	attr.max_entries = 1;
	attr.map_flags = flags;
	return call_bpf(BPF_MAP_CREATE, &attr);
}

static bool access_element(enum bpf_cmd command, int map_fd, void *value)
{
	uint32_t key = 0;
	union bpf_attr attr;

	cleared(&attr)->map_fd = map_fd;
	attr.key = (uintptr_t)&key;
	attr.value = (uintptr_t)value;
	return call_bpf(command, &attr) == 0;
}

/* bpf_snprintf takes its format only from a map that can no longer change. */
static int create_format(void)
{
	AUTO_CLOSE int fd = create_map(FORMAT_BYTES, BPF_F_RDONLY_PROG);
	char format[FORMAT_BYTES] = "%pS";
	union bpf_attr attr;

	cleared(&attr)->map_fd = fd;
	if (fd < 0 || !access_element(BPF_MAP_UPDATE_ELEM, fd, format) ||
	    call_bpf(BPF_MAP_FREEZE, &attr) != 0)
		return -1;
	return take_fd(&fd);
}

/* address = arguments[0]; return bpf_snprintf(answer, ANSWER_BYTES, format, &address, 8); */
static int load_program(int answer_fd, int format_fd)
{
	const struct bpf_insn code[] = {
		{ BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_1, BPF_REG_1 },
		{ BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_1, .off = -8 },
		{ BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, .imm = answer_fd },
		{ 0 },
		{ BPF_ALU64 | BPF_MOV, BPF_REG_2, .imm = ANSWER_BYTES },
		{ BPF_LD | BPF_DW, BPF_REG_3, BPF_PSEUDO_MAP_VALUE, .imm = format_fd },
		{ 0 },
		{ BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_4, BPF_REG_10 },
		{ BPF_ALU64 | BPF_ADD, BPF_REG_4, .imm = -8 },
		{ BPF_ALU64 | BPF_MOV, BPF_REG_5, .imm = 8 },
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_snprintf },
		{ BPF_JMP | BPF_EXIT },
	};
	union bpf_attr attr;

	/* It is never attached to a tracepoint, only run by BPF_PROG_TEST_RUN. */
	cleared(&attr)->prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	attr.insns = (uintptr_t)code;
	attr.insn_cnt = COUNT_OF(code);
	attr.license = (uintptr_t) "Dual BSD/GPL";
	strcpy(attr.prog_name, "pmcprof_name");
	return call_bpf(BPF_PROG_LOAD, &attr);
}

struct error *kernel_query_create(struct kernel_query **out)
{
	AUTO_CLOSE int format_fd = create_format();
	AUTO_CLOSE int answer_fd = format_fd < 0 ? -1 : create_map(ANSWER_BYTES, 0);
	AUTO_CLOSE int program_fd = answer_fd < 0 ? -1 : load_program(answer_fd, format_fd);

	*out = NULL;
	if (program_fd < 0)
		return NULL;
	TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct kernel_query){ take_fd(&program_fd), take_fd(&answer_fd) };
	return NULL;
}

void kernel_query_destroy(struct kernel_query *query)
{
	if (!query)
		return;
	close(query->program_fd);
	close(query->answer_fd);
	free(query->known.items);
	arena_release(&query->names);
	free(query);
}

static bool ask(const struct kernel_query *query, uint64_t address, char answer[ANSWER_BYTES])
{
	union bpf_attr attr;

	cleared(&attr)->test.prog_fd = query->program_fd;
	attr.test.ctx_in = (uintptr_t)&address;
	attr.test.ctx_size_in = sizeof(address);
	return call_bpf(BPF_PROG_TEST_RUN, &attr) == 0 && attr.test.retval > 0 &&
	       attr.test.retval <= ANSWER_BYTES &&
	       access_element(BPF_MAP_LOOKUP_ELEM, query->answer_fd, answer);
}

static bool continues_with(const char *name, const char *start, const char *digits, size_t count)
{
	return text_starts_with(name, start) && strspn(name + strlen(start), digits) >= count;
}

/* `module` is what follows the size. Most kernels give none for BPF code. */
static enum kernel_answer classify(const char *name, const char *module)
{
	if (strcmp(module, " [bpf]") == 0 ||
	    continues_with(name, "bpf_prog_", "0123456789abcdef", 2UL * BPF_TAG_SIZE) ||
	    continues_with(name, "bpf_trampoline_", "0123456789", 1))
		return KERNEL_ANSWER_BPF;
	/*
	 * Those two may be BPF code too, and __ia32_ is the first alias of an __x64_ system call.
	 */
	if (*module || text_starts_with(name, "bpf__") ||
	    text_starts_with(name, "bpf_dispatcher_") || text_starts_with(name, "__ia32_"))
		return KERNEL_ANSWER_UNSURE;
	return strcmp(name, "_etext") == 0 || strcmp(name, "_einittext") == 0
		       ? KERNEL_ANSWER_NOTHING
		       : KERNEL_ANSWER_FUNCTION;
}

/* `NAME+0xOFFSET/0xSIZE [MODULE]`, or only a number for an unknown address. */
static enum kernel_answer parse_answer(char *text, uint64_t address, struct elf_symbol *out)
{
	char *rest = strchr(text, '+');

	if (!rest)
		return text_starts_with(text, "0x") ? KERNEL_ANSWER_NOTHING : KERNEL_ANSWER_UNSURE;
	*rest = 0;

	uint64_t offset = strtoull(rest + 1, &rest, 16);
	uint64_t size = *rest == '/' ? strtoull(rest + 1, &rest, 16) : 0;

	*out = (struct elf_symbol){ address - offset, size, text };
	return offset < size && size <= LARGEST_FUNCTION_BYTES ? classify(text, rest)
							       : KERNEL_ANSWER_UNSURE;
}

struct error *kernel_query_find(struct kernel_query *query, uint64_t address,
				enum kernel_answer *answer, struct elf_symbol *out)
{
	size_t place = array_count_up_to(query->known.items, query->known.count,
					 sizeof(struct elf_symbol), address);

	*answer = KERNEL_ANSWER_FUNCTION;
	*out = place ? query->known.items[place - 1] : (struct elf_symbol){ 0 };
	if (address - out->address < out->size)
		return NULL;
	*answer = ask(query, address, query->text) ? parse_answer(query->text, address, out)
						   : KERNEL_ANSWER_UNSURE;
	if (*answer != KERNEL_ANSWER_FUNCTION)
		return NULL;
	TRY_ALLOC(out->name = arena_strdup(&query->names, out->name));
	TRY(ARRAY_RESERVE(&query->known, query->known.count + 1));

	struct elf_symbol *slot = &query->known.items[place];

	memmove(slot + 1, slot, (query->known.count++ - place) * sizeof(*slot));
	*slot = *out;
	return NULL;
}
