// Each form of operator new twice: one block is deleted and one is kept. Build it with -O1.
// As a plugin, it is run by heap.c.
#include <cstdint>
#include <new>

#define SITE extern "C" __attribute__((noinline))

constexpr std::size_t large = 8 << 20;

struct plain {
	char bytes[large];
};

struct alignas(256) aligned {
	char bytes[large];
};

static void *volatile sink;
static volatile std::size_t too_much = SIZE_MAX / 4;

#define DEFINE_SITE(name, creation, deletion)                                                      \
	SITE void name()                                                                           \
	{                                                                                          \
		auto *block = creation;                                                            \
		sink = block;                                                                      \
		deletion block;                                                                    \
		sink = creation;                                                                   \
	}

DEFINE_SITE(by_new, new plain, delete)
DEFINE_SITE(by_new_array, new char[large], delete[])
DEFINE_SITE(by_new_nothrow, new (std::nothrow) plain, delete)
DEFINE_SITE(by_new_aligned, new aligned, delete)
DEFINE_SITE(by_new_aligned_array, new (std::nothrow) aligned[1], delete[])

SITE int run_plugin()
{
	try {
		sink = new char[too_much];
		return 1;
	} catch (const std::bad_alloc &) {
		sink = new (std::nothrow) char[too_much];
	}
	if (sink)
		return 1;
	by_new();
	by_new_array();
	by_new_nothrow();
	by_new_aligned();
	if (reinterpret_cast<std::uintptr_t>(sink) % alignof(aligned))
		return 1;
	by_new_aligned_array();
	return 0;
}

int main()
{
	return run_plugin();
}
