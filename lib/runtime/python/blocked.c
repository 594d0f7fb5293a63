#include "runtime/python/blocked.h"

#include <sys/syscall.h>

#include "space/task.h"

#define PYTHON_FUNCTION static
#include "runtime/python/frames.h"

struct python_outside_reader {
	struct python_reader reader; /* first, so that the functions below can find the rest */
	struct python_codes *codes;
	struct error *error;
};

static struct python_codes *codes_of(struct python_reader *reader)
{
	return ((struct python_outside_reader *)reader)->codes;
}

static bool python_read_user(struct python_reader *reader, void *bytes, __u64 size, __u64 address)
{
	if (memory_read(&codes_of(reader)->memory, address, bytes, size))
		return true;
	memset(bytes, 0, size);
	return false;
}

static bool python_send_definition(struct python_reader *reader, __u64 size)
{
	struct python_outside_reader *outside = (struct python_outside_reader *)reader;

	outside->error =
		error_first(outside->error, python_codes_define(outside->codes, &reader->definition,
								cursor_over(reader->text, size)));
	return true;
}

static bool python_is_known(struct python_reader *reader)
{
	return TABLE_FIND(&codes_of(reader)->table, (uint64_t)reader->id);
}

/* python_codes_define has done so. */
static void python_note_known(struct python_reader *reader)
{
}

static void python_repeat(__u32 count, long (*step)(__u32, struct python_loop *),
			  struct python_loop *loop)
{
	for (__u32 index = 0; index < count; index++)
		if (step(index, loop))
			break;
}

struct error *python_read_frames(struct python_codes *codes, uint64_t runtime,
				 uint64_t thread_pointer, struct walk_payload *out)
{
	AUTO_FREE struct python_outside_reader *outside = calloc(1, sizeof(*outside));

	TRY_ALLOC(outside);
	outside->codes = codes;
	outside->reader.space = (struct python_space){ runtime, .layout = codes->layout };
	outside->reader.thread_pointer = thread_pointer;
	out->count = python_read(&outside->reader, out, 0);
	return outside->error;
}

struct error *python_read_blocked(struct python_codes *codes, uint64_t runtime, uint32_t tid,
				  uint64_t sp, struct walk_payload *out)
{
	uint64_t switches = task_read_status(tid).switches;
	struct task_wait wait = { 0 };
	void *robust_list = NULL;
	size_t size;

	out->count = 0;
	/* glibc gives the kernel a list that lies in the thread's struct pthread. */
	if (syscall(SYS_get_robust_list, tid, &robust_list, &size) != 0 || !robust_list)
		return NULL;
	TRY(python_read_frames(codes, runtime, (uintptr_t)robust_list, out));
	if (task_read_wait(tid, &wait) != 0 || !wait.is_known || wait.sp != sp ||
	    task_read_status(tid).switches != switches)
		out->count = 0;
	return NULL;
}
