/*
 * The workstation's end of an ssh session's stdin and stderr. Lines that begin with DEVICE_REQUEST
 * are answered, and all else is passed on. A thread does it, so that a recorder never waits for
 * its unwind rules while the log's reader is busy.
 *
 *   recorder MACHINE    the device has none; the answer is a line, FINGERPRINT SIZE
 *   upload FOLDER       the answer is that recorder's bytes
 *   no-place            no folder could take it
 *   cannot-run          it arrived, but failed its check
 *   too-old             the installed recorder cannot ask for rules
 *   rules KIND ID PATH  see symbol/remote_rules.h
 */
#pragma once

#include "source/ssh.h"
#include "symbol/rule_files.h"

struct device_requests;

/* rules may be NULL. It reads their trees now. ssh and the paths must outlive the result. */
MUST_CHECK struct error *device_requests_create(const struct ssh_options *ssh,
						const struct rule_places *rules, FILE *messages,
						struct device_requests **out);
/* Takes ownership of both: ssh's stderr, which never blocks, and a socket that is its stdin. */
MUST_CHECK struct error *device_requests_start(struct device_requests *requests, int message_fd,
					       int answer_fd);
/* Passes on what has arrived, and frees requests. Returns why no recorder could be provided. */
MUST_CHECK struct error *device_requests_finish(struct device_requests *requests);
