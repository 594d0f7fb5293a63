/* Addresses that have one rule, for those who need all of an object's rules and few registers. */
#pragma once

#include "base/error.h"
#include "unwind/rule.h"

struct cfi_span {
	uint64_t start;
	uint64_t end;
	const struct location *cfa;
	const struct location *return_address;
	const struct location *saved; /* of the register that was asked for */
	bool is_signal;
	bool ends_function; /* it has the last byte of its entry */
};

typedef struct error *cfi_span_visitor(void *context, const struct cfi_span *span);
