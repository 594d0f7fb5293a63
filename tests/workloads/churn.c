/*
 * churn COUNT FOLDER: for each line of stdin, runs COUNT short processes and prints "done". Each
 * has a thread, and every hundredth is a new copy of this program in FOLDER, which is then deleted.
 */
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

KEEP static void *work(void *unused)
{
	spin(100000);
	return NULL;
}

static int copy_self(const char *path)
{
	int from = open("/proc/self/exe", O_RDONLY);
	int to = open(path, O_WRONLY | O_CREAT | O_EXCL, 0700);
	ssize_t size = sendfile(to, from, NULL, INT_MAX);

	close(from);
	return close(to) == 0 && size > 0;
}

static int run_one(char *self, const char *folder, long number)
{
	char path[PATH_MAX];
	char argument[32];
	char *program = number % 100 ? self : path;
	int status;
	pid_t pid;

	snprintf(path, sizeof(path), "%s/copy-%ld", folder, number);
	snprintf(argument, sizeof(argument), "job-%ld", number);
	if ((program == path && !copy_self(path)) ||
	    posix_spawn(&pid, program, NULL, NULL, (char *[]){ program, argument, NULL },
			environ) ||
	    waitpid(pid, &status, 0) != pid)
		return 0;
	return status == 0 && (program == self || unlink(path) == 0);
}

int main(int argc, char **argv)
{
	pthread_t thread;
	char line[16];

	if (argc != 3)
		return pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL);
	for (long number = 0; fgets(line, sizeof(line), stdin);) {
		for (long left = atol(argv[1]); left > 0; left--)
			if (!run_one(argv[0], argv[2], number++))
				return 1;
		puts("done");
		fflush(stdout);
	}
	return 0;
}
