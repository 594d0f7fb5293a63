#include "perf/tracepoint.h"

#include <limits.h>
#include <string.h>

#include "base/file.h"

static bool find_folder(const char *sysfs, char folder[static PATH_MAX])
{
	static const char *const mounts[] = { "kernel/tracing", "kernel/debug/tracing" };

	for (size_t i = 0; i < COUNT_OF(mounts); i++) {
		snprintf(folder, PATH_MAX, "%s/%s/events", sysfs ?: "/sys", mounts[i]);
		if (access(folder, R_OK | X_OK) == 0)
			return true;
	}
	return false;
}

bool tracepoints_are_visible(const char *sysfs)
{
	char folder[PATH_MAX];

	return find_folder(sysfs, folder);
}

struct error *tracepoints_list(const char *sysfs, const char *system, struct sysfs_names *names)
{
	char folder[PATH_MAX];
	size_t kept = 0;

	if (!find_folder(sysfs, folder))
		return NULL;
	TRY(sysfs_list(names, "%s/%s", folder, system ?: ""));
	/* These two are control files. */
	ARRAY_EACH(name, names) {
		if (strcmp(*name, "enable") == 0 || strcmp(*name, "filter") == 0)
			free(*name);
		else
			names->items[kept++] = *name;
	}
	names->count = kept;
	return NULL;
}

struct error *tracepoint_find(const char *sysfs, const char *name, int64_t *id)
{
	SCOPED(sysfs_names) systems = { 0 };
	SCOPED(sysfs_names) events = { 0 };
	AUTO_FREE char *wanted = NULL;
	const char *colon = strchr(name, ':');
	char folder[PATH_MAX];

	*id = -1;
	if (!colon || !find_folder(sysfs, folder))
		return NULL;
	TRY_ALLOC(wanted = strndup(name, colon - name));
	TRY(tracepoints_list(sysfs, NULL, &systems));

	const char *system = sysfs_names_find(&systems, wanted);

	if (system)
		TRY(tracepoints_list(sysfs, system, &events));

	const char *event = sysfs_names_find(&events, colon + 1);

	if (event)
		*id = file_read_number(-1, "%s/%s/%s/id", folder, system, event);
	return NULL;
}
