/*
 * Tells the BPF program of the mappings and rules that it asks for, and checks that each frame of
 * its walks was left by a rule of the file that was really mapped there at the time.
 */
#pragma once

#include "inkernel/shared.h"
#include "sampler/walker.h"

struct teacher;

/* processes_fd is the program's map of that name. */
MUST_CHECK struct error *teacher_create(struct walker *walker, struct walk_tables *tables,
					int processes_fd, struct teacher **out);
void teacher_destroy(struct teacher *teacher);

/* Answers the question in a header, and teaches all that the stack of the same sample needs. */
MUST_CHECK struct error *teacher_answer(struct teacher *teacher, struct process *process,
					const struct walk_header *header, const struct stack *stack,
					uint64_t time_ns);
/* A process has mapped something, perhaps in the place of what the program knows. */
void teacher_note_map(struct teacher *teacher, const struct process *process,
		      const struct perf_map *map);

/* Adds a walk's frames to stack, and sets its end. It is cut at a mapping that was out of date. */
MUST_CHECK struct error *teacher_add_frames(struct teacher *teacher, struct process *process,
					    const struct walk_header *header, struct cursor frames,
					    struct stack *stack);
