#include "cli/start.h"

#include <signal.h>
#include <stdio.h>

#include "base/file.h"

static void do_nothing(int number)
{
}

void cli_start(void)
{
	file_reserve_standard_fds();
	/* Makes `ulimit -f` a failed write. A handler, unlike SIG_IGN, is not passed on by exec. */
	signal(SIGXFSZ, do_nothing);
	/* Write whole lines, so that the command's own output cannot land inside one. */
	setvbuf(stderr, NULL, _IOLBF, 0);
}
