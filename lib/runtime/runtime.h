/*
 * What a runtime gives to this layer, and what it gets. Each has a folder, and a row in table.c.
 * All calls for one process come from one thread.
 */
#pragma once

#include "runtime/functions.h"
#include "runtime/memory.h"
#include "space/space.h"
#include "unwind/step.h"

/* What the processes of a recording share. */
struct runtime_context {
	const struct arch *arch;
	struct managed_functions *functions;
	struct sampler_hooks *kernel_walker; /* NULL unless the events have a BPF program */
	struct names notices;
	uint64_t time_ns; /* of the sample at hand, on the clock of the records */
};

/* A process that maps a runtime. A forked child is a new one. */
struct runtime_process {
	const struct runtime *runtime;
	struct runtime_context *context;
	uint32_t pid;
	struct object *object; /* the file that exports the runtime's marker */
	uint64_t load_bias;    /* its addresses in the process, less their link-time addresses */
	struct target_memory memory;
	void *state;   /* the runtime's own */
	void **shared; /* likewise, but one for all of its processes */
	bool is_refused;
	/* Tells apart the programs that one pid runs; 0 if it started before the recording. */
	uint64_t started_ns;
};

/* One frame of a walk of the stack copy. */
struct runtime_step {
	/* Its position, registers and copy describe the frame. See unwind/step.h. */
	struct unwinder *unwinder;
	/* The last item is that frame as native code. runtime_replace_frame names it. */
	struct stack *stack;
	bool is_first; /* of this walk */
	/*
	 * Left at STEP_DECLINED, the unwinder finds the caller as usual. For STEP_TAKEN, call
	 * step_locate_return and step_enter_caller, and set the frame pointer in the registers. The
	 * other results end the stack.
	 */
	enum step_result result;
};

struct runtime {
	const char *name;	  /* in notices, and in brackets for code that has no source file */
	const char *marker;	  /* a dynamic symbol that only the runtime's own file defines */
	enum log_folding folding; /* of that file's native frames */

	/* May be NULL. The command seems to be this runtime; only context and shared are set. */
	struct error *(*prepare)(struct runtime_process *process);
	/*
	 * Sets process->state, or calls runtime_refuse. If it does neither, the runtime is not
	 * ready: it is asked again at later samples, at most once a millisecond.
	 */
	struct error *(*attach)(struct runtime_process *process);
	/* Frees process->state. The process may be gone, and process->object too. */
	void (*detach)(struct runtime_process *process);
	/* Frees *process->shared, if that was set, after the last detach. */
	void (*release_shared)(void *shared);

	/* Each may be NULL. They are called only for a process that has a state. */
	/* Before each step of the walk of a stack copy, whatever code the frame is in. */
	struct error *(*step)(struct runtime_process *process, struct runtime_step *step);
	bool step_is_optional; /* its processes may also be walked in the kernel, without it */
	/* Changes a finished stack. `payload` is what BPF read at the sample; it may be empty. */
	struct error *(*expand)(struct runtime_process *process, const struct thread *thread,
				struct cursor payload, struct stack *stack);
	/* The same for a thread that was blocked before the recording, and so has had no sample. */
	struct error *(*expand_blocked)(struct runtime_process *process,
					const struct thread *thread, struct stack *stack);
};

enum {
	MOST_RUNTIMES = 8
};

/* Ends with NULL. */
extern const struct runtime *const runtime_table[];

/* The address in the process of a symbol that the runtime's file exports, or 0. */
uint64_t runtime_symbol(const struct runtime_process *process, const char *name);
/* Copies what the file holds at such an address, before relocation; false unless all is there. */
bool runtime_read_file(const struct runtime_process *process, uint64_t address, void *bytes,
		       size_t size);

/* Tells the user once, when the recording ends. Give the cause and the cure, in one line. */
MUST_CHECK PRINTF_LIKE(2) struct error *runtime_notice(struct runtime_process *process,
						       const char *format, ...);
/* For a version that is not known, as in "JDK 8". The process gets native stacks, and a notice. */
MUST_CHECK struct error *runtime_refuse(struct runtime_process *process, const char *version);
/* The same for a process whose memory may not be read. */
MUST_CHECK struct error *runtime_refuse_unreadable(struct runtime_process *process);

/*
 * The function with this name in this source file, which is "" if there is none. Both strings are
 * copied. The result lasts as long as the recording, so it may be cached.
 */
MUST_CHECK struct error *runtime_function(struct runtime_process *process, const char *name,
					  const char *file, struct managed_function *out);
/* For a frame that is known to be there, but whose function could not be read. Reports count it. */
MUST_CHECK struct error *runtime_unnamed_function(struct runtime_process *process,
						  struct managed_function *out);

/* Puts `count` frames, innermost first, in the place of the step's native frame. 0 drops it. */
MUST_CHECK struct error *runtime_replace_frame(struct runtime_step *step,
					       const struct managed_place *places, size_t count);
