// A function that is all library code: three quarters inlined from a header, a quarter called.
#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <numeric>
#include <vector>

static std::vector<long> numbers(100000, 7);
static volatile long sink;

static bool runs_until(double seconds)
{
	return clock() < seconds * CLOCKS_PER_SEC;
}

static int compare(const void *a, const void *b)
{
	return *(const long *)a < *(const long *)b;
}

__attribute__((noinline)) void crunch()
{
	while (runs_until(0.3))
		sink = std::accumulate(numbers.begin(), numbers.end(), sink); // the inlining line
	while (runs_until(0.4))
		qsort(numbers.data(), 10000, sizeof(long), compare); // the calling line
}

int main()
{
	crunch();
	return 0;
}
