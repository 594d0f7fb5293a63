// mangled MS: spends that much CPU time in a member of a class template, called from a lambda.
#include <algorithm>
#include <cstdlib>
#include <vector>

#include "burn.h"

namespace shapes
{
template <typename Number> struct Grid {
	std::vector<Number> cells;

	__attribute__((always_inline)) void step(long length_ms) const
	{
		BURN_MS(length_ms);
	}

	KEEP void relax(long length_ms, const char *)
	{
		std::sort(cells.begin(), cells.end(), [](Number a, Number b) { return a > b; });
		step(length_ms);
	}
};
} // namespace shapes

int main(int argc, char **argv)
{
	shapes::Grid<int> grid;
	auto run = [&](long length_ms) __attribute__((noinline))
	{
		grid.cells.assign(argc, argc);
		grid.relax(length_ms, argv[0]);
		NO_TAIL_CALL();
	};

	run(argc > 1 ? atol(argv[1]) : 200);
	return 0;
}
