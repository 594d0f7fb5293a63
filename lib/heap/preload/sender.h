/*
 * The library's end of the shared memory. It holds no descriptor and no lock, and has no
 * cancellation point. These calls may change errno.
 */
#pragma once

#include <stdbool.h>

#include "heap/shared.h"

/* Attaches to the segment that the environment names. Without one, nothing is ever sent. */
void sender_connect(void);
/* The mean number of bytes between samples; 0 if there is no recorder. */
uint32_t sender_interval_bytes(void);
uint64_t sender_now_ns(void);

/* These wait for a slot while the recorder is alive. What cannot be sent is counted as lost. */
void sender_start(bool sees_malloc);
/* With the caller's stack. Returns the number of the block, or 0 if it was lost. */
uint64_t sender_allocation(size_t size_bytes, uint32_t interval_bytes);
void sender_free(uint64_t block);

/* The block was sent, but its free will not be noticed. */
void sender_lose_free(void);
