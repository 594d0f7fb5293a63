/* The library brings curl and TLS with it, so it is loaded only when a file is to be fetched. */
#include "symbol/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>

#include <elfutils/debuginfod.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"

#define LIBRARY "libdebuginfod.so.1"
#define MEMBER(name) __typeof__(debuginfod_##name) *name
#define BIND(session, name) ((session)->name = dlsym((session)->library, "debuginfod_" #name))

struct debuginfod_session {
	void *library;
	MEMBER(begin);
	MEMBER(end);
	MEMBER(set_progressfn);
	MEMBER(find_debuginfo);
	MEMBER(find_executable);
	debuginfod_client *client;
	FILE *messages;
	const char *name;
	uint64_t limit_s, start_ns, shown_ns;
	bool is_late;
};

/* The progress callback gets only the client, so the getter of its user data is looked up anew. */
static struct debuginfod_session *session_of(debuginfod_client *client)
{
	void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
	MEMBER(get_user_data) = dlsym(library, "debuginfod_get_user_data");

	dlclose(library);
	return get_user_data(client);
}

static int show_progress(debuginfod_client *client, long done, long total)
{
	struct debuginfod_session *session = session_of(client);
	uint64_t spent_ns = clock_now_ns() - session->start_ns;

	if (session->messages && isatty(fileno(session->messages)) &&
	    spent_ns > session->shown_ns + NS_PER_S / 4) {
		fputs("\r\033[Kfetching the symbols of ", session->messages);
		text_write(session->messages, session->name, "");
		if (total > 0)
			fprintf(session->messages, ": %.0f%%", percent_of(done, total));
		fflush(session->messages);
		session->shown_ns = spent_ns;
	}
	session->is_late = session->limit_s && spent_ns / NS_PER_S >= session->limit_s;
	return session->is_late;
}

static bool start_session(struct debuginfod_session *session)
{
	const char *limit = getenv("DEBUGINFOD_MAXTIME");

	if (!limit || !error_absent(parse_count(limit, 0, UINT32_MAX, &session->limit_s)))
		session->limit_s = DEBUGINFOD_USUAL_LIMIT_S;
	session->library = dlopen(LIBRARY, RTLD_LAZY);
	if (!session->library)
		return false;

	MEMBER(set_user_data) = dlsym(session->library, "debuginfod_set_user_data");

	if (!set_user_data || !BIND(session, begin) || !BIND(session, end) ||
	    !BIND(session, set_progressfn) || !BIND(session, find_debuginfo) ||
	    !BIND(session, find_executable) || !(session->client = session->begin()))
		return false;
	set_user_data(session->client, session);
	session->set_progressfn(session->client, show_progress);
	return true;
}

static struct debuginfod_session *session_for(struct debuginfod *servers)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);

	if (servers->has_given_up || !urls || !urls[strspn(urls, " ")])
		return NULL;
	if (servers->session)
		return servers->session;
	servers->session = calloc(1, sizeof(*servers->session));
	if (servers->session && start_session(servers->session))
		return servers->session;
	notice(servers->messages, "DEBUGINFOD_URLS is set, but " LIBRARY " cannot be loaded");
	servers->has_given_up = true;
	return NULL;
}

int debuginfod_fetch(struct debuginfod *servers, enum debuginfod_kind kind,
		     const struct object_id *id, const char *name)
{
	struct debuginfod_session *session =
		id->kind == OBJECT_ID_BUILD ? session_for(servers) : NULL;

	if (!session)
		return -1;
	session->messages = servers->messages;
	session->name = name;
	session->start_ns = clock_now_ns();
	session->shown_ns = 0;

	int fd = (kind == DEBUGINFOD_DEBUG_FILE
			  ? session->find_debuginfo
			  : session->find_executable)(session->client, id->bytes, id->size, NULL);

	if (session->shown_ns)
		text_erase_line(session->messages);
	if (fd >= 0 || (fd == -ENOENT && !session->is_late))
		return MAX(fd, -1);
	/* A server that fails once would make the user wait again for every other file. */
	notice(servers->messages, "going on without debuginfod: %s: %s", name,
	       session->is_late || fd == -ETIME
		       ? "out of time (DEBUGINFOD_MAXTIME sets the seconds)"
		       : strerror(-fd));
	servers->has_given_up = true;
	return -1;
}

void debuginfod_release(struct debuginfod *servers)
{
	/* The library stays loaded: curl's threads and exit handlers may outlive the client. */
	if (servers->session && servers->session->client)
		servers->session->end(servers->session->client);
	free(servers->session);
}
