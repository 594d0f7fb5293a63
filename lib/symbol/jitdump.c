#include "symbol/jitdump.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/cursor.h"

#define JITHEADER_MAGIC UINT32_C(0x4a695444)
/*
 * V8 puts this in the header's padding, and adds the size of an ELF header to each line's address.
 */
#define V8_MARK UINT32_C(0xdeadbeef)
#define SAME_FILE_AS_BEFORE "\xff"

enum {
	JIT_CODE_LOAD = 0,
	JIT_CODE_MOVE = 1,
	JIT_CODE_DEBUG_INFO = 2,
	JITDUMP_FLAGS_ARCH_TIMESTAMP = 1,

	HEADER_BYTES = 40,
	PREFIX_BYTES = 16,
	V8_LINE_SHIFT_BYTES = 64,
	MOST_PADDING_BYTES = 7,
	/* All that is read of a record until its lines are wanted: its fields and a name. */
	RECORD_LEAD_BYTES = 64 + LOG_LONGEST_NAME,
	READ_AHEAD_BYTES = 1 << 16,
	LARGEST_LINES_BYTES = 4 << 20,
	MOST_FUNCTIONS = 1 << 24,
};

struct jitdump {
	int fd;
	struct jit_history *history;
	uint64_t position; /* of the next record; 0 before the header is read */
	bool has_arch_timestamps;
	uint64_t line_shift_bytes;
	/* The last JIT_CODE_DEBUG_INFO, which precedes its load. */
	uint64_t lines_at, lines_address;
	struct buffer window;
	uint64_t window_at;
};

struct error *jitdump_create(int fd, struct jit_history *history, struct jitdump **out)
{
	AUTO_CLOSE int owned = fd;

	TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct jitdump){ take_fd(&owned), history };
	return NULL;
}

void jitdump_destroy(struct jitdump *dump)
{
	if (!dump)
		return;
	close(dump->fd);
	buffer_release(&dump->window);
	free(dump);
}

/* Valid until the next call; a failed cursor unless all the bytes are there. */
static struct cursor read_at(struct jitdump *dump, uint64_t offset, size_t size)
{
	struct buffer *window = &dump->window;

	if (offset < dump->window_at || offset + size > dump->window_at + window->size) {
		size_t wanted = MAX(size, READ_AHEAD_BYTES);

		window->size = 0;
		dump->window_at = offset;

		ssize_t got = buffer_room(window, wanted)
				      ? pread(dump->fd, window->bytes, wanted, (off_t)offset)
				      : 0;

		window->size = MAX(got, 0);
		if (window->size < size)
			return (struct cursor){ .failed = true };
	}
	return cursor_over(window->bytes + (offset - dump->window_at), size);
}

static struct error *read_header(struct jitdump *dump)
{
	struct cursor in = read_at(dump, 0, HEADER_BYTES);
	uint32_t magic = cursor_u32(&in);

	cursor_u32(&in); /* version */

	uint32_t size = cursor_u32(&in);

	cursor_u32(&in); /* elf_mach */
	dump->line_shift_bytes = cursor_u32(&in) == V8_MARK ? V8_LINE_SHIFT_BYTES : 0;
	cursor_bytes(&in, 12); /* pid, timestamp */
	dump->has_arch_timestamps = cursor_u64(&in) & JITDUMP_FLAGS_ARCH_TIMESTAMP;
	if (in.failed)
		return buffer_check(&dump->window);
	if (magic != JITHEADER_MAGIC || size < HEADER_BYTES)
		return error_create("it is not a little-endian jitdump file");
	dump->position = size;
	return NULL;
}

static struct error *add_load(struct jitdump *dump, struct cursor in, struct time_window arrival)
{
	struct elf_symbol function = { 0 };
	char name[LOG_LONGEST_NAME + 1];

	cursor_bytes(&in, 16); /* pid, tid, vma */
	function.address = cursor_u64(&in);
	function.size = cursor_u64(&in);
	cursor_u64(&in); /* code_index */

	uint64_t lines_at = dump->lines_address == function.address ? dump->lines_at : 0;

	dump->lines_at = 0;
	if (!in.left || !*in.at)
		return NULL;
	*(char *)mempcpy(name, in.at,
			 strnlen((const char *)in.at, MIN(in.left, LOG_LONGEST_NAME))) = 0;
	function.name = name;
	return jit_history_add(dump->history, function, arrival, lines_at);
}

static struct error *add_move(struct jitdump *dump, struct cursor in, struct time_window arrival)
{
	cursor_bytes(&in, 16); /* pid, tid, vma */

	uint64_t old_address = cursor_u64(&in);
	struct jit_match old = jit_history_find(dump->history, old_address, arrival.earliest_ns);
	bool is_known = old.verdict == JIT_NAMED && old.function.address == old_address;

	old.function.address = cursor_u64(&in);
	old.function.size = cursor_u64(&in);
	return is_known && !in.failed
		       ? jit_history_add(dump->history, old.function, arrival, old.lines_at)
		       : NULL;
}

struct error *jitdump_read(struct jitdump *dump, struct time_window plausible, bool is_monotonic,
			   uint64_t *budget_bytes)
{
	struct stat status;

	if (fstat(dump->fd, &status) != 0)
		return error_system(errno, "cannot read it");
	if (!dump->position)
		TRY(read_header(dump));
	while (dump->position && dump->position + PREFIX_BYTES <= (uint64_t)status.st_size &&
	       *budget_bytes) {
		struct cursor in = read_at(dump, dump->position, PREFIX_BYTES);
		uint32_t kind = cursor_u32(&in);
		uint32_t size = cursor_u32(&in);
		uint64_t time_ns = cursor_u64(&in);
		struct time_window arrival = plausible;

		if (in.failed || dump->position + size > (uint64_t)status.st_size)
			break;
		if (size < PREFIX_BYTES)
			return error_create("its record at byte %zu is damaged",
					    (size_t)dump->position);
		if (dump->history->arrivals.count >= MOST_FUNCTIONS)
			return error_create("it lists more than %d functions", MOST_FUNCTIONS);
		if (is_monotonic && !dump->has_arch_timestamps &&
		    time_ns >= plausible.earliest_ns && time_ns <= plausible.latest_ns)
			arrival = (struct time_window){ time_ns, time_ns };
		in = read_at(dump, dump->position + PREFIX_BYTES,
			     MIN(size - PREFIX_BYTES, RECORD_LEAD_BYTES));
		if (kind == JIT_CODE_LOAD)
			TRY(add_load(dump, in, arrival));
		if (kind == JIT_CODE_MOVE)
			TRY(add_move(dump, in, arrival));
		if (kind == JIT_CODE_DEBUG_INFO) {
			dump->lines_at = dump->position;
			dump->lines_address = cursor_u64(&in);
		}
		dump->history->settled_ns = arrival.earliest_ns;
		dump->position += size;
		*budget_bytes -= MIN(*budget_bytes, MIN(size, READ_AHEAD_BYTES));
	}
	return buffer_check(&dump->window);
}

bool jitdump_find_line(struct jitdump *dump, const struct jit_match *match, uint64_t address,
		       struct log_line *out)
{
	if (!match->lines_at)
		return false;

	struct cursor in = read_at(dump, match->lines_at + 4, 4);
	uint32_t size = cursor_u32(&in);

	in = read_at(dump, match->lines_at, MIN(size, LARGEST_LINES_BYTES));
	cursor_bytes(&in, PREFIX_BYTES);

	/* The function may have moved since, so all is reckoned from its start. */
	uint64_t start = cursor_u64(&in) + dump->line_shift_bytes;
	uint64_t wanted = address - match->function.address;
	uint64_t first = 0, end = match->function.size;
	const char *file = NULL;

	*out = (struct log_line){ 0 };
	for (uint64_t left = cursor_u64(&in); left; left--) {
		uint64_t into = cursor_u64(&in) - start;
		uint32_t line = cursor_u32(&in);

		cursor_u32(&in); /* discriminator */

		const char *name = cursor_string(&in);

		if (in.failed)
			return false;
		if (strcmp(name, SAME_FILE_AS_BEFORE) != 0)
			file = name;
		if (into > wanted) {
			end = MIN(end, into);
		} else if (into >= first) {
			first = into;
			*out = (struct log_line){ .file = file, .line = line };
		}
	}
	/* node 20 may write freed memory for a name. The entries then do not end with the record.
	 */
	if (in.left > MOST_PADDING_BYTES)
		return false;
	out->offset = match->function.address + first;
	out->size = end - first;
	return out->file && *out->file && out->line;
}
