/* x86-64 symbols as assembly programmers and the vdso's compiler leave them. */
	.text
	.globl sizeless, sized, after_gap, __vdso_one, __vdso_two, __vdso_three
sizeless:
	.fill 16, 1, 0x90

	.type sized, @function
sized:
	.fill 8, 1, 0x90
inner_label:
	.fill 8, 1, 0x90
	.size sized, . - sized
	.fill 16, 1, 0xcc

	.type after_gap, @function
	.symver after_gap, versioned@@VERSION_1, remove
after_gap:
	.fill 16, 1, 0x90
	.size after_gap, . - after_gap

.macro jump name, target
	.type \name, @function
\name:
	{disp32} jmp \target
	.size \name, . - \name
	.balign 16
.endm

.macro body name
\name:
	.cfi_startproc
	.fill 8, 1, 0x90
	.cfi_endproc
	.balign 16
.endm

	jump __vdso_one, .Lown_body
	jump __vdso_two, .Lshared_body
	jump __vdso_three, .Lshared_body
	body .Lown_body
	body .Lshared_body

	.section .note.GNU-stack, "", @progbits
