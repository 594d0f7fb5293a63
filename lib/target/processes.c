#include "target/processes.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>

#include "base/file.h"
#include "base/table.h"
#include "base/text.h"
#include "perf/ring.h"
#include "target/threads.h"

struct listed_process {
	uint32_t key; /* the pid */
	struct thread_status status;
};

struct process_table {
	TABLE_MEMBERS(struct listed_process);
};

static struct error *list_processes(struct process_table *table)
{
	AUTO_ARRAY struct id_list pids = { 0 };

	TRY(threads_list_pids(&pids));
	ARRAY_EACH(pid, &pids) {
		struct listed_process *row;
		struct thread_status status;

		TRY(threads_read_status(*pid, *pid, &status));
		if (!status.state ||
		    (!thread_status_is_alive(&status) && !threads_process_lives(*pid)))
			continue;
		TRY(TABLE_INTERN(table, *pid, &row, NULL));
		row->status = status;
	}
	return NULL;
}

/* Whether the process or an ancestor is in `wanted`. */
static bool descends_from(const struct process_table *table, uint32_t pid,
			  const struct id_list *wanted)
{
	/* A pid that was reused while we listed could close a loop. */
	for (size_t steps = 0; steps <= table->count; steps++) {
		const struct listed_process *process = TABLE_FIND(table, pid);

		if (id_list_contains(wanted, pid))
			return true;
		if (!process)
			break;
		pid = process->status.parent_pid;
	}
	return false;
}

static bool is_ours(const struct process_table *table, uint32_t pid)
{
	return descends_from(table, pid, &(struct id_list){ &(uint32_t){ getpid() }, 1 });
}

static bool has_name(const struct listed_process *process, const char *pattern)
{
	const char *name = process->status.name;
	SCOPED(buffer) words = { 0 };

	if (!strcasecmp(pattern, name) || fnmatch(pattern, name, FNM_CASEFOLD) == 0)
		return true;
	if (strlen(name) < sizeof(process->status.name) - 1 ||
	    !error_absent(file_read(&words, "/proc/%u/cmdline", process->key)))
		return false;

	const char *whole = basename((char *)words.bytes);

	return text_starts_with(whole, name) && fnmatch(pattern, whole, FNM_CASEFOLD) == 0;
}

static struct error *explain_no_match(const struct process_table *table, const char *pattern)
{
	struct error *error = error_create("no process is named '%s'", pattern);

	if (strchr(pattern, '/'))
		return error_hint(error, "give the name without its folder, as `ps -e` shows it");
	ARRAY_EACH(process, table)
		if (strcasestr(process->status.name, pattern) && !is_ours(table, process->key))
			return error_hint(error, "the whole name must match, as in '%s' or '*%s*'",
					  process->status.name, pattern);
	return error_hint(error, "`ps -e` shows the names; --name also takes a wildcard");
}

struct error *processes_add_named(const char *typed, struct id_list *pids)
{
	AUTO_TABLE struct process_table table = { 0 };
	AUTO_FREE char *pattern = strdup(typed + strspn(typed, " \t"));
	bool is_found = false;

	TRY_ALLOC(pattern);
	for (size_t end = strlen(pattern); end && isspace((unsigned char)pattern[end - 1]);)
		pattern[--end] = 0;
	if (!*pattern)
		return error_usage("--name needs the name of a process");
	TRY(list_processes(&table));
	ARRAY_EACH(process, &table) {
		if (!has_name(process, pattern) || is_ours(&table, process->key))
			continue;
		is_found = true;
		TRY(id_list_add(pids, process->key));
	}
	return is_found ? NULL : explain_no_match(&table, pattern);
}

struct error *processes_add_descendants(struct id_list *pids)
{
	AUTO_TABLE struct process_table table = { 0 };

	TRY(list_processes(&table));
	ARRAY_EACH(process, &table)
		if (descends_from(&table, process->key, pids) && !is_ours(&table, process->key))
			TRY(id_list_add(pids, process->key));
	return NULL;
}

bool processes_is_forbidden(uint32_t pid)
{
	struct perf_event_attr attr = ring_dummy_attr();
	AUTO_CLOSE int fd = perf_try_open(&attr, &(struct perf_place){ (pid_t)pid, -1, -1, -1 });

	return fd < 0 && errno == EACCES;
}
