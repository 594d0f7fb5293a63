#include "perf/cpu_id.h"

#include <inttypes.h>
#include <limits.h>

static void take_field(struct cpu_id *id, const char *key, const char *text)
{
	uint64_t number = strtoul(text, NULL, 0);

	if (strcmp(key, "vendor_id") == 0)
		snprintf(id->vendor, sizeof(id->vendor), "%s", text);
	else if (strcmp(key, "cpu family") == 0)
		id->family = number;
	else if (strcmp(key, "model") == 0)
		id->model = number;
	else if (strcmp(key, "stepping") == 0)
		id->stepping = number;
	else if (strcmp(key, "flags") == 0)
		id->is_virtual = strstr(text, " hypervisor");
	else if (strcmp(key, "CPU implementer") == 0)
		id->midr |= MIDR_OF(number, 0);
	else if (strcmp(key, "CPU variant") == 0)
		id->variant = number;
	else if (strcmp(key, "CPU revision") == 0)
		id->revision = number;
	else if (strcmp(key, "CPU part") == 0)
		id->midr |= MIDR_OF(0, number);
}

struct cpu_id cpu_id_read(const char *sysfs, const struct pmu *core)
{
	struct cpu_id id = { 0 };
	AUTO_FREE char *line = NULL;
	char path[PATH_MAX] = "/proc/cpuinfo";
	bool is_wanted = false;
	size_t capacity = 0;

	if (sysfs)
		snprintf(path, sizeof(path), "%s/../proc/cpuinfo", sysfs);

	AUTO_FCLOSE FILE *file = fopen(path, "re");

	/* The kernel writes each CPU's part as it is read, so the rest is left unread. */
	while (file && getline(&line, &capacity, file) > 0) {
		char *text = line;
		const char *key = trim_in_place(strsep(&text, ":"));

		if (!text && is_wanted)
			break;
		if (text && strcmp(key, "processor") == 0)
			is_wanted = !core || !core->cpus.count ||
				    id_list_contains(&core->cpus, strtoul(text, NULL, 10));
		else if (text && is_wanted)
			take_field(&id, key, trim_in_place(text));
	}
	return id;
}

struct phrase cpu_id_text(const struct cpu_id *id)
{
	struct phrase phrase = { "unknown" };

	if (id->midr)
		snprintf(phrase.text, sizeof(phrase.text), "%#" PRIx64, id->midr);
	else if (*id->vendor)
		snprintf(phrase.text, sizeof(phrase.text), "%s-%u-%X-%X", id->vendor,
			 id->family & 0xfff, id->model & 0xfff, id->stepping & 0xff);
	return phrase;
}
