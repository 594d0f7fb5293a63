#include "pmcstat/processes.h"

#include <regex.h>
#include <string.h>

#include "base/text.h"
#include "target/threads.h"

static struct error *add_matches(const regex_t *pattern, struct id_list *pids, bool *is_found)
{
	AUTO_ARRAY struct target_threads threads = { 0 };

	TRY(threads_add_all(&threads));
	ARRAY_EACH(thread, &threads) {
		struct phrase number;

		if (thread->pid != thread->tid || thread->pid == (uint32_t)getpid() ||
		    regexec(pattern, thread->name, 0, NULL, 0) != 0)
			continue;
		*is_found = true;
		snprintf(number.text, sizeof(number.text), "%u", thread->pid);
		TRY(parse_id_list(number.text, pids));
	}
	return NULL;
}

struct error *processes_find(const char *spec, struct id_list *pids)
{
	bool is_found = false;
	char reason[128];
	regex_t pattern;

	if (!spec[strspn(spec, "0123456789, \t\r\n")])
		return parse_id_list(spec, pids);

	int code = regcomp(&pattern, spec, REG_EXTENDED | REG_NOSUB);

	if (code) {
		regerror(code, &pattern, reason, sizeof(reason));
		return error_usage("'%s' is no regular expression: %s", spec, reason);
	}

	struct error *error = add_matches(&pattern, pids, &is_found);

	regfree(&pattern);
	if (!error && !is_found)
		return error_hint(error_create("no process has a name that matches '%s'", spec),
				  "`ps -e` shows the names, which Linux cuts at 15 bytes");
	return error;
}
