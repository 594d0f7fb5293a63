/*
 * nameless_log KIND PATH FILE OFFSET...: writes a log with a sample at each offset of one object,
 * and no names, as perf.data has none. The object has FILE's id, or none if FILE is "".
 */
#include <fcntl.h>

#include "base/parse.h"
#include "elf/file.h"
#include "log/writer.h"

enum {
	FIRST_OFFSET = 4
};

static struct error *describe(char **argv, struct log_object *object)
{
	static const char *const kinds[] = { "file", "vdso", "kernel", "module", "jit", NULL };
	AUTO(elf_file) *file = NULL;
	unsigned kind;

	TRY(parse_choice(argv[1], kinds, &kind));
	*object = (struct log_object){ .kind = kind,
				       .path = argv[2],
				       .anchor = kind == LOG_OBJECT_KERNEL ? "_stext" : "",
				       .pid = kind == LOG_OBJECT_JIT ? 77 : 0 };
	if (!*argv[3])
		return NULL;
	TRY(elf_file_open(open(argv[3], O_RDONLY | O_CLOEXEC), &file));
	object->id = *elf_file_id(file);
	return NULL;
}

static struct error *write_log(char **argv)
{
	struct log_event event = { .name = "cycles", .period = 1 };
	struct log_header header = { "host", "6.1", "x86_64", "test", "none", 0, &event, 1 };
	AUTO(log_writer) *writer = NULL;
	struct log_sample sample = { .period = 1 };
	struct log_node node = { LOG_STACK_NOT_WALKED };
	struct log_frame frame = { 0 };
	struct log_object object;
	struct log_output block;

	TRY(describe(argv, &object));
	TRY(log_writer_create(&header, &writer));
	TRY(log_writer_object(writer, &object, &frame.object));
	TRY(log_writer_thread(writer, &(struct log_thread){ 1, 1, "test", "test" },
			      &sample.thread));
	for (char **word = argv + FIRST_OFFSET; *word; word++) {
		TRY(parse_count(*word, 0, UINT64_MAX, &frame.offset));
		TRY(log_writer_frame(writer, &frame, &node.frame, NULL));
		TRY(log_writer_node(writer, node, &sample.stack));
		TRY(log_writer_sample(writer, &sample));
	}
	TRY(log_writer_flush(writer, LOG_FLUSH_END, &block));
	fwrite(block.bytes, 1, block.size_bytes, stdout);
	return NULL;
}

int main(int argc, char **argv)
{
	AUTO(error) *error =
		argc > FIRST_OFFSET ? write_log(argv) : error_usage("too few arguments");

	if (error)
		error_print(error, stderr);
	return error != NULL;
}
