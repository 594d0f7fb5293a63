#include "base/clock.h"

#include <pthread.h>
#include <string.h>

#include "base/file.h"

/* A process cannot change its time namespace's offsets, so they are read once. */
static int64_t namespace_offset_ns;

static void read_namespace_offset(void)
{
	SCOPED(buffer) text = { 0 };
	char *end;

	/* "monotonic SECONDS NANOSECONDS" comes first. Before Linux 5.6 there is no such file. */
	if (!error_absent(file_read(&text, "/proc/self/timens_offsets")))
		return;

	char *numbers = strchrnul((char *)text.bytes, ' ');
	int64_t seconds = strtoll(numbers, &end, 10);

	namespace_offset_ns = seconds * (int64_t)NS_PER_S + strtoll(end, NULL, 10);
}

uint64_t clock_namespace_offset_ns(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_namespace_offset);
	return namespace_offset_ns;
}

uint64_t clock_perf_ns(void)
{
	uint64_t offset_ns = clock_namespace_offset_ns();

	return clock_now_ns() - offset_ns;
}
