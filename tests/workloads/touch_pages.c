/* Touches a known number of fresh pages in each kind of memory. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define PAGE 4096

char big_table[400 * PAGE] __attribute__((aligned(PAGE)));
static char small_table[100 * PAGE] __attribute__((aligned(PAGE)));

static __attribute__((noinline)) void touch(volatile char *start, int pages)
{
	while (pages--)
		start[pages * PAGE] = 1;
}

static __attribute__((noinline)) void touch_tables(void)
{
	touch(big_table, 400);
	touch(small_table, 100);
	__asm__ volatile("");
}

/* Each frame is smaller than a page, so that every page of the stack is touched. */
static __attribute__((noinline)) int descend(int depth)
{
	volatile char room[PAGE / 2];

	room[0] = (char)depth;
	return depth ? descend(depth - 1) + room[0] : 0;
}

static void *descend_in_thread(void *unused)
{
	descend(2 * 50);
	return unused;
}

/* With a second argument it waits for that file to exist first, so that a recorder can attach. */
int main(int argc, char **argv)
{
	int fd = open(argv[1], O_RDWR | O_CREAT, 0600);
	int protection = PROT_READ | PROT_WRITE;
	pthread_t thread;

	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	if (fd < 0 || ftruncate(fd, 60 * PAGE) != 0)
		return 1;

	char *file = mmap(NULL, 60 * PAGE, protection, MAP_PRIVATE, fd, 0);
	char *anonymous = mmap(NULL, 200 * PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	sbrk(PAGE);

	char *heap = sbrk(300 * PAGE);

	if (argc > 2) {
		puts("ready");
		fflush(stdout);
		while (access(argv[2], F_OK) != 0)
			usleep(10000);
	}
	touch_tables();
	touch(heap, 300);
	touch(anonymous, 200);
	touch(file, 60);
	descend(2 * 100);
	pthread_create(&thread, NULL, descend_in_thread, NULL);
	return pthread_join(thread, NULL);
}
