/* loop N: runs a loop of exactly N instructions. */
#include <stdint.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	uint64_t rounds = (argc > 1 ? strtoull(argv[1], NULL, 10) : 2) / 2;

#if defined(__aarch64__)
	__asm__ volatile("1: subs %0, %0, #1; b.ne 1b" : "+r"(rounds) : : "cc");
#elif defined(__x86_64__)
	__asm__ volatile("1: dec %0; jnz 1b" : "+r"(rounds) : : "cc");
#else
#error "no loop of a known length for this architecture"
#endif
	return (int)rounds;
}
