/* Arithmetic on counts that stops at the ends of their range. */
#pragma once

#include <stdint.h>
#include <sys/param.h>

static inline uint64_t saturating_sub(uint64_t a, uint64_t b)
{
	return a - MIN(a, b);
}

static inline uint64_t saturating_add(uint64_t a, uint64_t b)
{
	return a + MIN(b, UINT64_MAX - a);
}
