/* For a build without BPF. It has no kernel walker either, so nothing asks for this program. */
#include "runtime/python/program.h"

struct error *python_program_create(struct sampler_hooks *hooks, struct python_program **out)
{
	return error_create("this pmcprof was built without BPF");
}

void python_program_destroy(struct python_program *program)
{
}

struct error *python_program_put(struct python_program *program, const struct python_space_key *key,
				 const struct python_space *space)
{
	return NULL;
}

void python_program_remove(struct python_program *program, const struct python_space_key *key)
{
}

struct error *python_program_drain(struct python_program *program, python_visitor *visit,
				   void *context)
{
	return NULL;
}
