/* Single-steps through loops with known trip counts, and prints each instruction's address. */
#include <signal.h>
#include <stdio.h>
#include <ucontext.h>

static unsigned long addresses[1 << 18];
static size_t address_count;
static volatile int sink, inner_trips = 10, outer_trips = 300;

static void note_step(int number, siginfo_t *info, void *context)
{
	addresses[address_count++] = ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
}

static __attribute__((noinline)) void rare(void)
{
	sink++;
}

static inline __attribute__((always_inline)) void add(int amount)
{
	sink += amount; /* inlined */
}

__attribute__((noinline)) void inner(int trips)
{
	for (int i = 0; i < trips; i++) {
		add(i);
		if (__builtin_expect(i == 3, 0))
			rare(); /* once a call */
	}
}

int main(void)
{
	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = note_step, .sa_flags = SA_SIGINFO },
		  NULL);
	__asm__ volatile("pushf; orl $0x100, (%%rsp); popf" ::: "memory", "cc");
	for (int i = 0; i < outer_trips; i++)
		inner(inner_trips);
	__asm__ volatile("pushf; andl $~0x100, (%%rsp); popf" ::: "memory", "cc");
	for (size_t i = 0; i < address_count; i++)
		printf("%lx\n", addresses[i]);
	return 0;
}
