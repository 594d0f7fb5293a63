/* Orders to a running measurement: single keys from a terminal, or words on lines from a script. */
#pragma once

#include "base/array.h"

enum order {
	ORDER_PAUSE,
	ORDER_RESUME,
	ORDER_RESET,
	ORDER_SNAPSHOT,
	ORDER_QUIT,
};

struct orders {
	ARRAY_MEMBERS(enum order);
};

struct control;

/* Standard input is a terminal, and we are in its foreground. */
bool control_has_terminal(void);

/* path is "-", or a named pipe. One that is not there is made, and removed at the end. */
MUST_CHECK struct error *control_create(const char *path, FILE *messages, struct control **out);
void control_destroy(struct control *control);
DEFINE_AUTO(control)

/* -1 after the end of the input. */
int control_fd(const struct control *control);
/* Reads once, and adds the orders that are complete. A wrong one is a warning. */
MUST_CHECK struct error *control_read(struct control *control, struct orders *orders);
