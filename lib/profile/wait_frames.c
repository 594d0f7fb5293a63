#include "profile/wait_frames.h"

#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

#include "base/array.h"

static const char *const scheduler_functions[] = {
	"*schedule*",  "*switch_to*",	  "*context_switch*", "finish_task_switch*", "perf_*",
	"__perf_*",    "*trace*sched*",	  "*_cond_resched*",  "*irqentry_*",	     "*exit_to_*",
	"*_interrupt", "*reschedule_ipi", "*syscall*",	      "*SYSCALL*",	     "el0*",
	"el1*",	       "ret_from_*",	  "do_notify_resume",
};

static const char *const system_libraries[] = {
	"libc.so*",	 "libc-[0-9]*", "libc.musl*", "ld-musl*", "libpthread*", "librt[.-]*",
	"libstdc++.so*", "libc++.so*",	"libgomp*",   "libomp*",  "\\[vdso\\]",
};

/* Those of standard libraries, and of a libc that is linked statically. */
static const char *const library_functions[] = {
	"__*",	    "_IO_*",   "pthread_*", "sem_*wait*", "*nanosleep", "std::*",
	"<std::*",  "core::*", "<core::*",  "runtime.*",  "syscall.*",	"parking_lot*::*",
	"syscall",  "read",    "write",	    "pread*",	  "pwrite*",	"recv",
	"recvfrom", "recvmsg", "accept",    "accept4",	  "fsync",	"fdatasync",
};

/* A name that has only these words says that a thread waits, and not for what. */
static const char *const waiting_words[] = {
	"block", "cond", "condition", "epoll",	   "event", "events", "futex", "internal",
	"latch", "os",	 "park",      "pg",	   "poll",  "ppoll",  "proc",  "pselect",
	"pwait", "sem",	 "select",    "semaphore", "set",   "sleep",  "timed", "timedwait",
	"uv",	 "wait", "usleep",    "variable",  "yield",
};

static bool matches_any(const char *name, const char *const *patterns, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (fnmatch(patterns[i], name, 0) == 0)
			return true;
	return false;
}

static bool is_waiting_word(const char *word, size_t length)
{
	for (size_t i = 0; i < COUNT_OF(waiting_words); i++)
		if (strlen(waiting_words[i]) == length &&
		    !strncasecmp(waiting_words[i], word, length))
			return true;
	return false;
}

/* Words are parted by punctuation or by a capital after a small letter, as in WaitLatch. */
static bool says_only_that_it_waits(const char *name)
{
	const unsigned char *at = (const unsigned char *)name;

	while (*at) {
		size_t length = 1;

		if (!ispunct(*at)) {
			while (at[length] && !ispunct(at[length]) &&
			       !(islower(at[length - 1]) && isupper(at[length])))
				length++;
			if (!is_waiting_word((const char *)at, length))
				return false;
		}
		at += length;
	}
	return true;
}

enum wait_role wait_role_of(const char *function, const struct log_object *object)
{
	if (object->kind == LOG_OBJECT_KERNEL || object->kind == LOG_OBJECT_MODULE)
		return !function || matches_any(function, scheduler_functions,
						COUNT_OF(scheduler_functions))
			       ? WAIT_SCHEDULER
			       : WAIT_KERNEL;
	if (matches_any(basename(object->path), system_libraries, COUNT_OF(system_libraries)))
		return WAIT_LIBRARY;
	if (!function)
		return WAIT_NAMELESS;
	if (matches_any(function, library_functions, COUNT_OF(library_functions)))
		return WAIT_LIBRARY;
	return says_only_that_it_waits(function) ? WAIT_WRAPPER : WAIT_TELLING;
}

bool wait_search_step(struct wait_search *search, enum wait_role role, uint32_t frame)
{
	enum wait_role before = search->role;

	if (role == WAIT_LIBRARY ? before <= WAIT_LIBRARY : role == WAIT_KERNEL && before < role)
		search->call = frame;
	/*
	 * Past a named wrapper there are more names to come, so a nameless caller is passed over.
	 */
	if (role == WAIT_NAMELESS && before == WAIT_WRAPPER)
		return false;
	if (role > before) {
		search->role = role;
		search->charged = frame;
	}
	return role >= WAIT_NAMELESS;
}
