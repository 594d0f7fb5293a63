#include "target/control.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <termios.h>

#include "base/parse.h"
#include "base/text.h"

/* Both in the order of enum order. */
static const char *const words[] = { "pause", "resume", "reset", "snapshot", "quit", NULL };
static const char keys[] = "przsq";

struct control {
	int fd;
	const char *made_path;
	FILE *messages;
	bool takes_keys;
	struct termios modes_before;
	char line[80]; /* the rest of a longer one is dropped */
	size_t length;
};

bool control_has_terminal(void)
{
	return tcgetpgrp(STDIN_FILENO) == getpgrp();
}

static struct error *open_input(struct control *control)
{
	control->fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	if (control->fd < 0)
		return error_system(errno, "cannot read orders from standard input");
	if (tcgetattr(control->fd, &control->modes_before))
		return NULL;

	struct termios modes = control->modes_before;

	modes.c_lflag &= ~(ICANON | ECHO);
	modes.c_cc[VMIN] = 1;
	modes.c_cc[VTIME] = 0;
	control->takes_keys = tcsetattr(control->fd, TCSANOW, &modes) == 0;
	notice(control->messages, "keys: p pause, r resume, z reset to zero, s snapshot, q quit");
	return NULL;
}

static struct error *open_pipe(struct control *control, const char *path)
{
	struct stat status;

	if (mkfifo(path, 0600) == 0)
		control->made_path = path;
	else if (errno != EEXIST)
		return error_system(errno, "cannot make the named pipe %s", path);
	if (stat(path, &status) == 0 && !S_ISFIFO(status.st_mode))
		return error_hint(error_create("%s is not a named pipe", path),
				  "give --control a new name, or - for standard input");

	/* As we are a writer too, the pipe does not end each time that a script closes it. */
	control->fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	return control->fd < 0 ? error_system(errno, "cannot open %s", path) : NULL;
}

struct error *control_create(const char *path, FILE *messages, struct control **out)
{
	AUTO(control) *control = calloc(1, sizeof(*control));

	TRY_ALLOC(control);
	control->fd = -1;
	control->messages = messages;
	TRY(strcmp(path, "-") == 0 ? open_input(control) : open_pipe(control, path));
	*out = TAKE(control);
	return NULL;
}

void control_destroy(struct control *control)
{
	if (control->takes_keys)
		tcsetattr(STDIN_FILENO, TCSANOW, &control->modes_before);
	if (control->made_path)
		unlink(control->made_path);
	cleanup_close(&control->fd);
	free(control);
}

int control_fd(const struct control *control)
{
	return control->fd;
}

static struct error *take_key(char key, struct orders *orders)
{
	const char *known = key ? strchr(keys, tolower((unsigned char)key)) : NULL;

	return known ? ARRAY_PUSH(orders, (enum order)(known - keys)) : NULL;
}

static struct error *end_line(struct control *control, struct orders *orders)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	const char *line = control->line;
	size_t length = control->length;
	unsigned order;

	control->line[length] = '\0';
	control->length = 0;
	if (text_starts_with(line, byte_order_mark))
		line += strlen(byte_order_mark);
	if (!length)
		return NULL;

	AUTO(error) *wrong = parse_choice(line, words, &order);

	if (!wrong)
		return ARRAY_PUSH(orders, (enum order)order);
	notice(control->messages,
	       "'%s' is no order: they are pause, resume, reset, snapshot and quit", line);
	return NULL;
}

static struct error *take_letter(struct control *control, char letter, struct orders *orders)
{
	if (letter == '\n' || letter == '\r')
		return end_line(control, orders);
	if ((control->length || !isblank((unsigned char)letter)) &&
	    control->length + 1 < sizeof(control->line))
		control->line[control->length++] = letter ? letter : '?';
	return NULL;
}

struct error *control_read(struct control *control, struct orders *orders)
{
	char bytes[256];
	ssize_t count = read(control->fd, bytes, sizeof(bytes));

	if (count < 0 && (errno == EAGAIN || errno == EINTR))
		return NULL;
	if (count <= 0) {
		close(take_fd(&control->fd));
		return end_line(control, orders);
	}
	for (ssize_t i = 0; i < count; i++)
		TRY(control->takes_keys ? take_key(bytes[i], orders)
					: take_letter(control, bytes[i], orders));
	return NULL;
}
