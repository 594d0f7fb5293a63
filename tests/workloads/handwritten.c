/*
 * Calls x86-64 assembly of the kinds that libraries and JIT compilers have, to be single-stepped.
 * Most of it has no unwind table.
 */
#include <string.h>
#include <sys/mman.h>

long realigned(long (*callback)(void));
long probed(long (*callback)(void));
long in_red_zone(void);
long in_scratch_register(void);
extern const char generated_start[], generated_end[];

#define FUNCTION(name) ".globl " #name "; .type " #name ", @function; " #name ":\n"

__asm__(".pushsection .text\n"
	/* It keeps the old stack pointer in its frame, and uses rbp for data. */
	FUNCTION(
		realigned) "	mov %rsp, %rax; push %rbp; push %rbx\n"
			   "	sub $20000, %rsp; and $-256, %rsp; mov %rax, 64(%rsp)\n"
			   "	lea 128(%rsp), %rbp; call *%rdi\n"
			   "	mov 64(%rsp), %rsi; mov -16(%rsi), %rbx; mov -8(%rsi), %rbp; lea (%rsi), %rsp; ret\n"

	/* As -fstack-clash-protection builds a large frame. */
	FUNCTION(probed) "	lea -0x5000(%rsp), %r11\n"
			 "1:	sub $0x1000, %rsp; orq $0, (%rsp); cmp %r11, %rsp; jne 1b\n"
			 "	push %rbx; call *%rdi; pop %rbx; add $0x5000, %rsp; ret\n"

	/* As OpenSSL's SHA-2: the rule reads the word below the stack pointer. */
	FUNCTION(
		in_red_zone) "	.cfi_startproc; mov %rsp, %rax; .cfi_def_cfa_register %rax\n"
			     "	sub $512, %rsp; and $-256, %rsp; mov %rax, 32(%rsp); mov %rax, -8(%rsp)\n"
			     "	.cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8\n"
			     "	mov $20, %ecx; 1: dec %ecx; jnz 1b\n"
			     "	mov 32(%rsp), %rsp; .cfi_def_cfa %rsp, 8; ret; .cfi_endproc\n"

	/* As OpenSSL's AES-GCM: the rule needs rax across a call. */
	FUNCTION(
		in_scratch_register) "	.cfi_startproc; mov %rsp, %rax; .cfi_def_cfa_register %rax\n"
				     "	sub $128, %rsp; and $-128, %rsp; call 1f\n"
				     "	mov %rax, %rsp; .cfi_def_cfa_register %rsp; ret; .cfi_endproc\n"
				     "1:	.cfi_startproc; mov $20, %ecx; 2: dec %ecx; jnz 2b; ret; .cfi_endproc\n"

				     /* A method with a frame pointer calls one without, which calls
					back. */
				     ".globl generated_start, generated_end; generated_start:\n"
				     "	push %rbp; mov %rsp, %rbp; sub $32, %rsp; call 1f; add $32, %rsp; pop %rbp; ret\n"
				     "1:	sub $24, %rsp; mov %rbp, 16(%rsp); xor %ebp, %ebp; call *%rdi\n"
				     "	add $16, %rsp; pop %rbp; ret\n"
				     "generated_end:\n"
				     ".popsection");

static long callback(void)
{
	return 1;
}

int main(void)
{
	void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	long (*generated)(long (*)(void)) = page;
	long sum = 0;

	if (page == MAP_FAILED)
		return 1;
	memcpy(page, generated_start, generated_end - generated_start);
	for (int round = 0; round < 3; round++) {
		sum += realigned(callback) + probed(callback) + generated(callback);
		in_red_zone();
		in_scratch_register();
	}
	return sum != 9;
}
