#include "heap/preload/countdown.h"

#include <errno.h>
#include <math.h>
#include <sys/param.h>

#include "heap/preload/sender.h"

enum {
	/* A thread learns of a new interval after at most this much. */
	LONGEST_LEG_BYTES = 1 << 20
};

_Thread_local struct countdown countdown;

/* splitmix64 */
static uint64_t next_random(void)
{
	uint64_t bits = countdown.random += UINT64_C(0x9e3779b97f4a7c15);

	bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
	return bits ^ bits >> 31;
}

/* -ln(bits / 2^64) to five places, so that the program need not load libm. */
static double negative_log(uint64_t bits)
{
	int zeroes = __builtin_clzll(bits | 1);
	double fraction = (double)((bits | 1) << zeroes) * 0x1p-64;
	double z = (1 - fraction) / (1 + fraction), square = z * z;

	return zeroes * M_LN2 + 2 * z * (1 + square * (1. / 3 + square * (1. / 5 + square / 7)));
}

/* The bytes that go by before the one that is sampled. */
static uint64_t draw(uint32_t interval_bytes)
{
	if (!countdown.random)
		countdown.random = sender_now_ns() ^ (uint64_t)(uintptr_t)&countdown << 20;
	countdown.interval_bytes = interval_bytes;
	return interval_bytes ? (uint64_t)(negative_log(next_random()) * interval_bytes) : 0;
}

void countdown_keep(const void *address, uint64_t block)
{
	if (block && !blocks_add(address, block))
		sender_lose_free();
}

void countdown_free(uint64_t block)
{
	int code = errno;

	if (block)
		sender_free(block);
	errno = code;
}

void *countdown_expire(void *address, size_t size_bytes)
{
	if (!address)
		return NULL;

	int code = errno;
	uint32_t interval_bytes = sender_interval_bytes();
	uint64_t before_sample = countdown.interval_bytes
					 ? countdown.left_bytes - 1 + countdown.later_bytes
					 : draw(interval_bytes);
	bool is_due = interval_bytes && size_bytes > before_sample;

	if (is_due) {
		/* An earlier block at this address was freed by a call that we do not see. */
		countdown_free(blocks_take(address));
		countdown_keep(address, sender_allocation(size_bytes, countdown.interval_bytes));
	}
	if (is_due || interval_bytes != countdown.interval_bytes)
		before_sample = draw(interval_bytes);
	else
		before_sample = interval_bytes ? before_sample - size_bytes : LONGEST_LEG_BYTES;
	countdown.left_bytes = MIN(before_sample, LONGEST_LEG_BYTES) + 1;
	countdown.later_bytes = before_sample + 1 - countdown.left_bytes;
	countdown.expiries++;
	errno = code;
	return address;
}

void countdown_restart(void)
{
	countdown = (struct countdown){ 0 };
}
