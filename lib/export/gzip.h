/* The compression of pprof's files and of the page's samples. */
#pragma once

#include "base/buffer.h"

/* Appends `plain` to `packed` as one gzip member. Fails if either buffer has failed. */
MUST_CHECK struct error *gzip_compress(const struct buffer *plain, struct buffer *packed);
