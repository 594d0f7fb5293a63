/* The loaded BPF programs, and their maps that are mapped into our memory. */
#pragma once

#include "base/parse.h"
#include "probe/attach.h"

struct tracer_options {
	size_t function_count;
	size_t event_count;
	bool per_thread;
	bool may_use_uprobe_multi;
	const struct id_list *tids; /* the only threads that count; empty: all */
};

struct tracer {
	struct bpf_object *object;
	struct attachments attachments;
	int program_fd;
	volatile struct probe_control *control;
	const volatile struct probe_row *rows;
	size_t row_capacity;
};

/* Fails unless this process may trace. */
MUST_CHECK struct error *tracer_check_privilege(void);

/* Fails if BPF cannot get that thread's TID in our PID namespace. */
MUST_CHECK struct error *tracer_check_namespace(uint32_t tid);

/* Nothing is counted until control->is_running is set. */
MUST_CHECK struct error *tracer_create(const struct tracer_options *options, struct tracer **out);
void tracer_destroy(struct tracer *tracer);
DEFINE_AUTO(tracer)

/* Applies tids, per_thread and event_count. Calibration runs before this, without them. */
MUST_CHECK struct error *tracer_configure(struct tracer *tracer,
					  const struct tracer_options *options);

/* Probes a file in the process of tid; see attach_uprobes. */
MUST_CHECK struct error *tracer_attach(struct tracer *tracer, uint32_t tid, int file_fd,
				       const struct uprobes *probes);

int tracer_map_fd(const struct tracer *tracer, const char *name);
/* How many of the rows may be in use. */
size_t tracer_row_count(const struct tracer *tracer);
