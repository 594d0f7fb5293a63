/* The DWARF numbers of x86-64's general registers. */
#pragma once

// clang-format off
enum { AX, DX, CX, BX, SI, DI, BP, SP, R8, R9, R10, R11, R12, R13, R14, R15 };
// clang-format on
