/* The python command, for a libpython that is shared. */
int Py_BytesMain(int count, char **arguments);

int main(int count, char **arguments)
{
	return Py_BytesMain(count, arguments);
}
