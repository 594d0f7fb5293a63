/* For builds without BPF, in which every walker is NULL. */
#include "inkernel/kernel_walker.h"

struct error *kernel_walker_create(const struct kernel_walker_options *options,
				   struct kernel_walker **out)
{
	return error_hint(error_create("this pmcprof was built without BPF"),
			  "use --walker auto, or the full pmcprof built with -Dbpf=enabled");
}

void kernel_walker_destroy(struct kernel_walker *walker)
{
}

bool kernel_walker_suits(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_STACK_USER;
}

void kernel_walker_attach(struct kernel_walker *walker, int fd, const struct perf_event_attr *attr,
			  const struct ring *ring)
{
}

void kernel_walker_renew_cpu(struct kernel_walker *walker, uint32_t cpu)
{
}

uint64_t kernel_walker_lost(struct kernel_walker *walker)
{
	return 0;
}

bool kernel_walker_peek(const struct kernel_walker *walker, const struct ring *ring,
			const struct ring_entry *entry, struct kernel_walker_record *out)
{
	return false;
}

struct sampler_hooks *kernel_walker_hooks(struct kernel_walker *walker)
{
	return NULL;
}

struct error *kernel_walker_decode(struct kernel_walker *walker, const void *bytes, size_t size,
				   struct perf_record *out)
{
	*out = (struct perf_record){ PERF_KIND_OTHER };
	return NULL;
}
