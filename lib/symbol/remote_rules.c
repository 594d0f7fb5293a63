#include "symbol/remote_rules.h"

#include <endian.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/array.h"
#include "base/file.h"

enum {
	SILENCE_MS = 10000, /* samples queue up meanwhile */
	SHOWN_PATH_BYTES = DEVICE_LONGEST_REQUEST - 128,
};

struct remote_rules {
	struct rule_supplier supplier;
	int fd;
	bool has_failed; /* what comes next on fd may be the rest of an earlier answer */
};

static bool receive(int fd, void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = poll(&(struct pollfd){ fd, POLLIN }, 1, SILENCE_MS) > 0
				      ? read(fd, (char *)bytes + done, size - done)
				      : -1;

		if (got <= 0)
			return false;
		done += got;
	}
	return true;
}

static bool exchange(int fd, const struct log_object *object, struct elf_file **out)
{
	char line[DEVICE_LONGEST_REQUEST];
	/* One write of under PIPE_BUF bytes, which the command's own output cannot split. */
	int length =
		snprintf(line, sizeof(line), DEVICE_REQUEST "rules %u %s %.*s\n", object->id.kind,
			 object_id_hex(&object->id).text,
			 (int)MIN(strcspn(object->path, "\n\036"), SHOWN_PATH_BYTES), object->path);
	uint64_t size;

	if (poll(&(struct pollfd){ STDERR_FILENO, POLLOUT }, 1, SILENCE_MS) <= 0 ||
	    file_write_all(STDERR_FILENO, line, length) != 0 || !receive(fd, &size, sizeof(size)))
		return false;
	size = le64toh(size);
	if (!size)
		return true;

	AUTO_FREE void *image = size <= REMOTE_RULES_LARGEST_BYTES ? malloc(size) : NULL;

	return image && receive(fd, image, size) &&
	       error_absent(elf_file_from_memory(image, size, out));
}

static struct elf_file *ask(struct rule_supplier *supplier, const struct log_object *object)
{
	struct remote_rules *rules = (struct remote_rules *)supplier;
	struct elf_file *file = NULL;

	if (rules->has_failed || !object->id.size || exchange(rules->fd, object, &file))
		return file;
	rules->has_failed = true;
	supplier->cure = "the workstation's rules did not arrive in time or did not fit in memory; "
			 "record again, or build it with -fasynchronous-unwind-tables";
	return NULL;
}

static void destroy(struct rule_supplier *supplier)
{
	close(((struct remote_rules *)supplier)->fd);
	free(supplier);
}

struct error *remote_rules_create(int *stdin_fd, struct rule_supplier **out)
{
	AUTO_CLOSE int hangup_fd = epoll_create1(EPOLL_CLOEXEC);
	struct epoll_event hangup = { .events = EPOLLRDHUP };
	struct remote_rules *rules;

	if (hangup_fd < 0 || epoll_ctl(hangup_fd, EPOLL_CTL_ADD, *stdin_fd, &hangup) != 0)
		return error_hint(
			error_system(errno, "cannot take unwind rules from stdin"),
			"--rules-from-stdin is for the pmcprof that runs this with --ssh");
	TRY_ALLOC(rules = malloc(sizeof(*rules)));
	*rules = (struct remote_rules){ { ask, destroy, RULES_NOT_FOUND_CURE }, *stdin_fd };
	*stdin_fd = take_fd(&hangup_fd);
	*out = &rules->supplier;
	return NULL;
}
