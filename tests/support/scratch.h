/* A folder and a port for one test. */
#pragma once

#include <arpa/inet.h>
#include <ftw.h>

#include "base/text.h"
#include "support/unit.h"

/* A cmocka setup: makes an empty folder the current one. */
static inline int scratch_enter(void **state)
{
	char *folder = text_format("%s/pmcprof-unit-XXXXXX", getenv("TMPDIR") ?: "/tmp");

	*state = folder;
	return folder && mkdtemp(folder) ? chdir(folder) : -1;
}

static inline int scratch_remove(const char *path, const struct stat *status, int kind,
				 struct FTW *place)
{
	return remove(path);
}

static inline int scratch_leave(void **state)
{
	AUTO_FREE char *folder = *state;

	return nftw(folder, scratch_remove, 4, FTW_DEPTH | FTW_PHYS);
}

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)

/* A socket on a free port of loopback, not yet listening, and that port as HOST:PORT. */
static inline int scratch_socket(struct phrase *name)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	require(bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0);
	require(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) }) == 0);
	snprintf(name->text, sizeof(name->text), "127.0.0.1:%u", ntohs(address.sin_port));
	return fd;
}
