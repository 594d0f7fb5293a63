/* Processes, their threads and their code, as they are at one point in a stream of records. */
#pragma once

#include "base/array.h"
#include "base/table.h"

enum {
	THREAD_NAME_BYTES = 64
};

/* What is mapped; see object/object.h. This folder never looks inside. */
struct object;

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;       /* in the object, of start */
	struct object *object; /* NULL for code in no file */
};

struct process {
	uint32_t pid;
	uint32_t thread_count;
	ARRAY(struct mapping) mappings; /* sorted, with no overlaps */
	char name[THREAD_NAME_BYTES];
	uint64_t started_ns; /* its fork or exec; 0 if that was before the stream */
	bool has_run;	     /* in user space, since its exec */
	uint8_t word_bytes;  /* 4 or 8, by the registers of its last sample; 0 if unknown */
	struct object *jit;  /* stands for its code in no file, once there is need */
	uint64_t read_ns;    /* when its mappings were last read from /proc */
	uint64_t exited_ns;  /* of its last thread; 0 while any lives */
	uint32_t live_thread_count;

	char *command_line;	  /* NULL if unknown */
	uint64_t command_line_ns; /* when that was last read from /proc; 0 after fork and exec */
	uint32_t revision;	  /* grows when its name or its command line changes */
};

struct thread {
	uint32_t tid;
	struct process *process;
	char name[THREAD_NAME_BYTES]; /* "" if unknown */
	uint64_t forked_ns;	      /* 0 if its fork was not seen; the caller may clear it */
	uint64_t exited_ns;	      /* 0 while it lives */
	struct thread_state *state;   /* the caller's */
};

struct space;

/* release_state is called for each thread's state, if it has one; it may be NULL. */
MUST_CHECK struct error *space_create(void (*release_state)(struct thread_state *),
				      struct space **out);
void space_destroy(struct space *space);
DEFINE_AUTO(space)

/* Finds a thread, or adds it and its process. Pointers last until its id is reaped or reused. */
MUST_CHECK struct error *space_thread(struct space *space, uint32_t pid, uint32_t tid,
				      struct thread **out);
struct thread *space_find_thread(const struct space *space, uint32_t tid);

/* Threads in no particular order, exited ones included. */
size_t space_thread_count(const struct space *space);
struct thread *space_thread_at(const struct space *space, size_t index);

/* Several events may report the same change, so doing any of these twice is harmless. */
MUST_CHECK struct error *space_fork(struct space *space, uint32_t parent_pid, uint32_t parent_tid,
				    uint32_t pid, uint32_t tid, uint64_t time_ns);
void space_exec(struct space *space, struct thread *thread, uint64_t time_ns);
void space_rename(struct thread *thread, const char *name);
/* Copies it. A child process inherits it, until its exec. */
MUST_CHECK struct error *process_set_command_line(struct process *process, const char *text);
/* Replaces whatever it overlaps. */
MUST_CHECK struct error *process_map(struct process *process, struct mapping mapping);

/* A thread is still sampled on its way out, so it is kept until it is reaped. */
void space_exit(struct space *space, uint32_t tid, uint64_t time_ns);
/* Forgets the mappings of the processes whose last thread exited before time_ns. */
void space_unmap_exited(struct space *space, uint64_t time_ns);
/* Grows whenever a process loses its mappings, after which some objects may be unused. */
uint64_t space_unmap_count(const struct space *space);
/* Forgets the threads that exited before time_ns, and processes that have no others. */
void space_reap(struct space *space, uint64_t time_ns);

/* The mapping that holds address, or NULL. */
const struct mapping *process_find(const struct process *process, uint64_t address);
