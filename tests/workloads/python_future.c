/* Looks like a CPython that has not been released. Link it with -rdynamic. */
#include <time.h>

const unsigned long Py_Version = 0x036300f0;
char _PyRuntime[4096] = "xdebugpy";

void _PyEval_EvalFrameDefault(void)
{
}

__attribute__((noinline)) void PyEval_EvalFrameEx(void)
{
	while (clock() < CLOCKS_PER_SEC / 10)
		continue;
}

int main(void)
{
	PyEval_EvalFrameEx();
	return 0;
}
