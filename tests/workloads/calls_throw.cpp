// Exceptions that pass through traced functions, and a backtrace taken inside them.
#include <execinfo.h>
#include <unistd.h>

#include <cstdio>
#include <stdexcept>

#include "burn.h"

namespace shop
{
struct Guard {
	KEEP ~Guard()
	{
		asm volatile("");
	}
};

KEEP int price(int item)
{
	void *frames[16];

	if (item % 2)
		throw std::runtime_error("sold out");
	return backtrace(frames, 16);
}

KEEP int price(double weight)
{
	int *volatile block = new int[25];

	delete[] block;
	return static_cast<int>(weight);
}

KEEP int order(int item)
{
	Guard guard;

	return price(item) + price(0.0);
}

KEEP int attempt(int item)
{
	try {
		return order(item);
	} catch (const std::exception &) {
		usleep(2000);
		return 100;
	}
}
} // namespace shop

int main()
{
	int sum = 0;

	for (int item = 0; item < 100; item++)
		sum += shop::attempt(item);
	std::printf("%d\n", sum);
}
