/*
 * Prints where the headers of one CPython put what pmcprof reads, as in runtime/python/layouts.c.
 */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <stddef.h>

#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#define SHOW(name, value) printf("%s %zu\n", #name, (size_t)(value))

static unsigned kind_shift(void)
{
	PyASCIIObject string = { .state = { .kind = 1 } };
	uint32_t state;

	memcpy(&state, &string.state, sizeof(state));
	return __builtin_ctz(state);
}

int main(void)
{
	SHOW(runtime_interpreters, offsetof(_PyRuntimeState, interpreters.head));
	SHOW(interpreter_next, offsetof(PyInterpreterState, next));
	SHOW(thread_next, offsetof(PyThreadState, next));
	SHOW(thread_id, offsetof(PyThreadState, thread_id));
	SHOW(code_file, offsetof(PyCodeObject, co_filename));
	SHOW(code_first_line, offsetof(PyCodeObject, co_firstlineno));
	SHOW(bytes_size, offsetof(PyVarObject, ob_size));
	SHOW(bytes_data, offsetof(PyBytesObject, ob_sval));
	SHOW(string_length, offsetof(PyASCIIObject, length));
	SHOW(string_state, offsetof(PyASCIIObject, state));
	SHOW(string_kind_shift, kind_shift());
	SHOW(string_ascii_data, sizeof(PyASCIIObject));
	SHOW(string_wide_data, sizeof(PyCompactUnicodeObject));
#if PY_MINOR_VERSION == 9
	SHOW(code_lines, offsetof(PyCodeObject, co_lnotab));
#else
	SHOW(code_lines, offsetof(PyCodeObject, co_linetable));
#endif
#if PY_MINOR_VERSION <= 10
	SHOW(interpreter_threads, offsetof(PyInterpreterState, tstate_head));
	SHOW(thread_frame, offsetof(PyThreadState, frame));
	SHOW(frame_previous, offsetof(PyFrameObject, f_back));
	SHOW(frame_code, offsetof(PyFrameObject, f_code));
	SHOW(frame_position, offsetof(PyFrameObject, f_lasti));
	SHOW(code_name, offsetof(PyCodeObject, co_name));
#else
	SHOW(interpreter_threads, offsetof(PyInterpreterState, threads.head));
	SHOW(frame_previous, offsetof(_PyInterpreterFrame, previous));
	SHOW(code_name, offsetof(PyCodeObject, co_qualname));
	SHOW(code_instructions, offsetof(PyCodeObject, co_code_adaptive));
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
	SHOW(thread_frame, offsetof(PyThreadState, cframe));
	SHOW(cframe_frame, offsetof(_PyCFrame, current_frame));
	SHOW(cframe_previous, offsetof(_PyCFrame, previous));
	SHOW(frame_code, offsetof(_PyInterpreterFrame, f_code));
	SHOW(frame_position, offsetof(_PyInterpreterFrame, prev_instr));
#elif PY_MINOR_VERSION >= 13
	SHOW(thread_frame, offsetof(PyThreadState, current_frame));
	SHOW(frame_code, offsetof(_PyInterpreterFrame, f_executable));
	SHOW(frame_position, offsetof(_PyInterpreterFrame, instr_ptr));
#endif
#if PY_MINOR_VERSION == 11
	SHOW(frame_entry, offsetof(_PyInterpreterFrame, is_entry));
#elif PY_MINOR_VERSION >= 12
	SHOW(frame_entry, offsetof(_PyInterpreterFrame, owner));
#endif
#if defined(Py_GIL_DISABLED) && PY_MINOR_VERSION >= 14
	SHOW(frame_copy_index, offsetof(_PyInterpreterFrame, tlbc_index));
	SHOW(code_copies, offsetof(PyCodeObject, co_tlbc));
#endif
	return 0;
}
