/* The static recorders that this machine has for uploading, one for each architecture. */
#pragma once

#include "base/buffer.h"
#include "base/text.h"

struct static_recorder {
	struct phrase arch; /* as scripts/build-static names it */
	struct phrase fingerprint;
	struct buffer contents;
};

void static_recorder_release(struct static_recorder *recorder);

/* machine is what `uname -m` printed on host, and is untrusted. */
MUST_CHECK struct error *static_recorder_load(const char *machine, const char *host,
					      struct static_recorder *out);
