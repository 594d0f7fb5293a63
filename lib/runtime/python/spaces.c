#include "runtime/python/spaces.h"

#include "base/file.h"
#include "runtime/python/program.h"

enum {
	/* A program that compiles code for ever starts afresh at this size. */
	MOST_CODE_BYTES = 64 << 20,
	/* In /proc/PID/stat, counted from the field after the name. */
	FIELDS_BEFORE_START_CODE = 23,
};

struct python_runs {
	struct python_program *program; /* NULL if it could not be loaded */
	ARRAY(struct python_run *) all;
	uint64_t last_serial;
};

struct error *python_runs_create(struct sampler_hooks *kernel_walker, struct python_runs **out)
{
	TRY_ALLOC(*out = calloc(1, sizeof(**out)));
	return python_program_create(kernel_walker, &(*out)->program);
}

void python_runs_destroy(struct python_runs *runs)
{
	if (!runs)
		return;
	python_program_destroy(runs->program);
	free(runs->all.items);
	free(runs);
}

bool python_read_space_key(uint32_t pid, struct python_space_key *out)
{
	SCOPED(buffer) text = { 0 };

	if (!error_absent(file_read(&text, "/proc/%u/stat", pid)))
		return false;

	char *at = strrchr((char *)text.bytes, ')');

	for (int i = 0; at && i <= FIELDS_BEFORE_START_CODE; i++)
		at = strchr(at + 1, ' ');
	if (!at)
		return false;
	out->start_code = strtoull(at, &at, 10);
	strtoull(at, &at, 10); /* the end of the code */
	out->start_stack = strtoull(at, NULL, 10);
	return out->start_code != 0;
}

static struct error *publish(struct python_runs *runs, struct python_run *run)
{
	python_codes_release(&run->codes);
	run->space.serial = ++runs->last_serial * 0x9e3779b97f4a7c15;
	return python_program_put(runs->program, &run->key, &run->space);
}

static struct python_run *find_by_key(const struct python_runs *runs, struct python_space_key key)
{
	ARRAY_EACH(run, &runs->all)
		if (memcmp(&(*run)->key, &key, sizeof(key)) == 0)
			return *run;
	return NULL;
}

struct error *python_runs_join(struct python_runs *runs, const struct runtime_process *process,
			       struct python_space_key key, const struct python_space *space,
			       unsigned minor, struct python_run **out)
{
	struct python_run *run = find_by_key(runs, key);

	*out = NULL;
	if (!runs->program)
		return NULL;
	if (!run) {
		TRY(ARRAY_RESERVE(&runs->all, runs->all.count + 1));
		TRY_ALLOC(run = calloc(1, sizeof(*run)));
		run->key = key;
		runs->all.items[runs->all.count++] = run;
	}
	run->references++;
	run->codes.memory = process->memory;
	*out = run;
	/* Without address randomisation, two programs may have one key. The later one gets it. */
	if (run->space.runtime == space->runtime &&
	    memcmp(&run->space.layout, &space->layout, sizeof(space->layout)) == 0)
		return NULL;
	run->space = *space;
	run->codes.layout = space->layout;
	run->codes.minor = minor;
	run->codes.functions = process->context->functions;
	return publish(runs, run);
}

void python_runs_leave(struct python_runs *runs, struct python_run *run)
{
	if (--run->references)
		return;
	ARRAY_EACH(each, &runs->all)
		if (*each == run) {
			*each = runs->all.items[--runs->all.count];
			break;
		}
	python_program_remove(runs->program, &run->key);
	python_codes_release(&run->codes);
	free(run);
}

static struct error *take_definition(void *context, struct cursor record)
{
	struct python_runs *runs = context;
	struct python_definition definition;
	const uint8_t *bytes = cursor_bytes(&record, sizeof(definition));

	if (!bytes)
		return NULL;
	memcpy(&definition, bytes, sizeof(definition));
	ARRAY_EACH(run, &runs->all)
		if ((*run)->space.serial == definition.serial)
			return python_codes_define(&(*run)->codes, &definition, record);
	return NULL;
}

struct error *python_runs_update(struct python_runs *runs, struct python_run *run)
{
	if (run->codes.size_bytes > MOST_CODE_BYTES)
		TRY(publish(runs, run));
	return python_program_drain(runs->program, take_definition, runs);
}
