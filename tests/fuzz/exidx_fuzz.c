/*
 * The input is a segment at address 0x1000. Its first byte is the size of the index that follows.
 */
#include <stdlib.h>

#include "unwind/exidx.h"

enum {
	SEGMENT = 0x1000
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct arm_exidx tables = { { (uint8_t *)bytes, size, SEGMENT },
				    SEGMENT + 1,
				    size ? *bytes : 0 };
	struct unwind_rule rule;

	for (uint64_t address = 0; address < 2 * SEGMENT; address += SEGMENT / 8)
		if (exidx_find_rule(&tables, address, &rule) &&
		    (rule.count > 8 || rule.cfa.base >= UNWIND_REGISTERS))
			abort();
	return 0;
}
