/* Takes the place of this folder in a build without BPF. */
#include "probe/calls.h"

struct error *calls_run(const struct calls_options *options, int *status)
{
	return error_hint(error_create("cannot trace calls: this pmcprof was built without BPF"),
			  "on x86-64 or arm64, install clang and libbpf-dev, "
			  "and build with -Dbpf=enabled");
}
