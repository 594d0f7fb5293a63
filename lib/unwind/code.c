#include "unwind/code.h"

#include "base/array.h"

bool code_decode(struct code_source *code, uint64_t address, struct insn *out)
{
	*out = (struct insn){ .address = address };
	return code->arch->decode(code->read(code, address), out);
}

bool code_read_window(struct code_source *code, uint64_t address, struct code_window *out)
{
	bool is_readable = false;

	*out = (struct code_window){ .address = address };
	for (size_t at = 0; at < sizeof(out->bytes);) {
		struct cursor part = code->read(code, address - CODE_WINDOW_BYTES + at);
		size_t size = MIN(part.left, sizeof(out->bytes) - at);

		if (size)
			memcpy(out->bytes + at, part.at, size);
		is_readable |= size && at <= CODE_WINDOW_BYTES && at + size >= CODE_WINDOW_BYTES;
		at += MAX(size, 1);
	}
	return is_readable;
}
