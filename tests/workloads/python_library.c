/* A library for python_stacks.py, which calls back into Python. */
__attribute__((noinline)) static void pass_on(void (*callback)(int), int argument)
{
	callback(argument);
	__asm__ volatile("");
}

void call_back(void (*callback)(int), int argument)
{
	pass_on(callback, argument);
	__asm__ volatile("");
}
