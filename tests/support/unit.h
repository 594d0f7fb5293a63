/* cmocka, and what every unit test adds to it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/error.h"

/* Like assert_true, but known to the static analyser not to return on failure. */
#define require(condition)                                                                         \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			fail_msg("%s", #condition);                                                \
			abort();                                                                   \
		}                                                                                  \
	} while (0)

#define assert_ok(call)                                                                            \
	do {                                                                                       \
		struct error *unexpected_ = (call);                                                \
		if (unexpected_) {                                                                 \
			fail_msg("%s: %s", #call, unexpected_->message);                           \
			abort();                                                                   \
		}                                                                                  \
	} while (0)

/* The call fails, and its message holds `words`. */
#define assert_fails(call, words)                                                                  \
	do {                                                                                       \
		struct error *expected_ = (call);                                                  \
		require(expected_);                                                                \
		if (!strstr(expected_->message, words))                                            \
			fail_msg("'%s' lacks '%s'", expected_->message, words);                    \
		error_destroy(expected_);                                                          \
	} while (0)

/* A seeded generator (splitmix64), so that property tests repeat exactly. */
static inline uint64_t random_next(uint64_t *seed)
{
	uint64_t value = *seed += 0x9e3779b97f4a7c15;

	value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
	value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
	return value ^ (value >> 31);
}

static inline uint64_t random_below(uint64_t *seed, uint64_t bound)
{
	return bound ? random_next(seed) % bound : 0;
}
