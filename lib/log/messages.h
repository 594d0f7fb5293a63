/*
 * stderr for programs that block SIGINT and SIGTERM and must keep running, as record and collect
 * do. A plain write to a full pipe would stop them for good, and one to a closed pipe would kill
 * them with SIGPIPE.
 */
#pragma once

#include <stdio.h>

/*
 * A stream that writes to descriptor 2, or stderr itself if memory runs out. What the descriptor
 * does not take within two seconds is dropped, and a later line says how much that was.
 */
FILE *messages_open(void);

/* Waits until descriptor 2 takes output, or until SIGINT, SIGTERM or SIGHUP is pending. */
void messages_await_reader(void);
