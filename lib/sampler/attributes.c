#include "sampler/attributes.h"

#include "sampler/data_space.h"

enum {
	BRANCH_CACHE_BITS = 12,
	/* These choose some kinds of branch, so others may have been taken between two records. */
	BRANCH_FILTERS = PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_ANY_RETURN |
			 PERF_SAMPLE_BRANCH_IND_CALL | PERF_SAMPLE_BRANCH_COND |
			 PERF_SAMPLE_BRANCH_IND_JUMP | PERF_SAMPLE_BRANCH_CALL,
};

struct cached_branch {
	uint64_t from;
	uint64_t to;
	uint64_t generation;
	uint32_t pid;
	uint32_t flags;
	uint32_t id;
};

struct attribute_writer {
	struct sampler *sampler;
	struct data_space *data; /* NULL if no event has addresses */
	uint64_t time_ns;	 /* of the sample that is being written */
	ARRAY(struct log_attribute_ref) refs;
	uint32_t segment;
	uint64_t generation; /* grows with each new segment and each change of mappings */
	struct cached_branch cache[1 << BRANCH_CACHE_BITS];
};

static bool has_branches(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
	       !(attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
}

struct error *attribute_writer_create(struct sampler *sampler, struct attribute_writer **out)
{
	bool wants_branches = false, wants_data = false;

	for (size_t i = 0; i < sampler->options.event_count; i++) {
		const struct perf_event_attr *attr = sampler->options.events[i].attr;

		wants_branches |= has_branches(attr);
		wants_data |= (attr->sample_type & PERF_SAMPLE_ADDR) != 0;
	}
	if (!wants_branches && !wants_data)
		return NULL;
	TRY_ALLOC(*out = calloc(1, sizeof(**out)));
	(*out)->sampler = sampler;
	/* A fresh page that is read before it is written faults twice. */
	if (wants_branches)
		explicit_bzero((*out)->cache, sizeof((*out)->cache));
	return wants_data ? data_space_create(sampler_is_live(sampler), &(*out)->data) : NULL;
}

void attribute_writer_destroy(struct attribute_writer *writer)
{
	if (!writer)
		return;
	data_space_destroy(writer->data);
	free(writer->refs.items);
	free(writer);
}

struct error *attribute_writer_read_maps(struct attribute_writer *writer,
					 const struct thread *thread)
{
	return writer->data ? data_space_read_maps(writer->data, thread->process->pid, thread->tid)
			    : NULL;
}

struct error *attribute_writer_see(struct attribute_writer *writer,
				   const struct perf_record *record)
{
	if (record->kind == PERF_KIND_SAMPLE || record->kind == PERF_KIND_SWITCH ||
	    record->kind == PERF_KIND_DEFERRED_CHAIN)
		return NULL;
	writer->generation++;
	return writer->data ? data_space_see(writer->data, record) : NULL;
}

static bool is_kernel_address(uint64_t address)
{
	return address >> 63;
}

static struct error *write_end(struct attribute_writer *writer, struct process *process,
			       uint64_t address, uint32_t *id, bool *is_lasting)
{
	struct sampler *sampler = writer->sampler;
	struct frame frame;

	if (is_kernel_address(address))
		TRY(kernel_space_locate(sampler->kernel, address, 0, &frame));
	else
		TRY(walker_locate(sampler->walker, process, address, 0, &frame));
	*is_lasting &= !frame.object->jit && frame.object->described.kind != LOG_OBJECT_UNKNOWN;
	return stack_writer_add_frame(sampler->stack_writer, &frame, writer->time_ns, true, id);
}

static struct error *add_branch(struct attribute_writer *writer, struct process *process,
				const struct perf_branch *branch, uint32_t flags)
{
	uint64_t hash = (branch->from * 31 + branch->to + flags) * 0x9e3779b97f4a7c15;
	struct cached_branch *cached = &writer->cache[hash >> (64 - BRANCH_CACHE_BITS)];

	if (cached->from != branch->from || cached->to != branch->to || cached->flags != flags ||
	    cached->pid != process->pid || cached->generation != writer->generation) {
		struct log_attribute attribute = { .kind = LOG_ATTRIBUTE_BRANCH, .flags = flags };
		bool is_lasting = true;
		uint32_t id;

		TRY(write_end(writer, process, branch->from, &attribute.from, &is_lasting));
		TRY(write_end(writer, process, branch->to, &attribute.to, &is_lasting));
		TRY(log_writer_attribute(writer->sampler->options.log, &attribute, &id));
		*cached = (struct cached_branch){
			branch->from, branch->to, is_lasting ? writer->generation : 0,
			process->pid, flags,	  id
		};
	}
	return ARRAY_PUSH(&writer->refs, (struct log_attribute_ref){ cached->id });
}

static struct error *add_branches(struct attribute_writer *writer, struct process *process,
				  const struct perf_event_attr *attr, struct cursor branches)
{
	uint32_t segment = log_writer_segment(writer->sampler->options.log);
	bool is_filtered = !(attr->branch_sample_type & PERF_SAMPLE_BRANCH_ANY) &&
			   attr->branch_sample_type & BRANCH_FILTERS;
	struct perf_branch branch;

	writer->generation += segment != writer->segment;
	writer->segment = segment;
	while (perf_next_branch(&branches, &branch))
		TRY(add_branch(writer, process, &branch,
			       (branch.is_mispredicted ? LOG_BRANCH_MISPREDICTED : 0) |
				       (branch.is_predicted ? LOG_BRANCH_PREDICTED : 0) |
				       (is_filtered ? LOG_BRANCH_FILTERED : 0)));
	return NULL;
}

static struct error *add_data(struct attribute_writer *writer, struct thread *thread,
			      const struct stack *stack, const struct sample_attributes *sample)
{
	struct sampler *sampler = writer->sampler;
	struct log_attribute attribute = { .kind = LOG_ATTRIBUTE_DATA,
					   .data_source = sample->data_source };
	struct log_attribute_ref ref = { .latency = MIN(sample->weight, UINT32_MAX) };
	struct data_place place = { .mapping = "[kernel]", .variable = "" };

	if (!is_kernel_address(sample->address))
		TRY(data_space_locate(writer->data, thread, stack, sample->address, &place));
	attribute.mapping = place.mapping;
	attribute.variable = place.variable;
	if (place.frame.object) {
		attribute.flags = LOG_DATA_IN_OBJECT;
		TRY(stack_writer_add_frame(sampler->stack_writer, &place.frame, writer->time_ns,
					   false, &attribute.from));
	}
	TRY(log_writer_attribute(sampler->options.log, &attribute, &ref.id));
	return ARRAY_PUSH(&writer->refs, ref);
}

struct error *attribute_writer_add(struct attribute_writer *writer, struct thread *thread,
				   const struct walked_sample *sample)
{
	const struct sample_attributes *attributes = &sample->attributes;

	if (!attributes->branches.left && !attributes->address)
		return NULL;

	const struct perf_event_attr *attr = writer->sampler->options.events[sample->event].attr;

	writer->time_ns = sample->time_ns;
	writer->refs.count = 0;
	if (has_branches(attr))
		TRY(add_branches(writer, thread->process, attr, attributes->branches));
	if (attributes->address)
		TRY(add_data(writer, thread, sample->stack, attributes));
	log_writer_attach(writer->sampler->options.log, writer->refs.items, writer->refs.count);
	return NULL;
}
