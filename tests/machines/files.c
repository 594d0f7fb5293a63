/* The machine's files, in place of the real ones. */
#undef _FILE_OFFSET_BITS /* which would make open and open64 one symbol */
#undef _TIME_BITS

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "simulator.h"

static const char *const replaced_prefixes[] = {
	"/sys/bus/event_source/",
	"/sys/devices/cpu",
	"/sys/devices/power",
	"/sys/devices/uncore",
	"/sys/devices/system/cpu/online",
	"/sys/devices/system/cpu/possible",
	"/sys/devices/system/cpu/present",
	"/sys/devices/system/cpu/smt/",
	"/sys/fs/cgroup/confined/",
	"/proc/self/cpuset",
	"/proc/cpuinfo",
	"/proc/sys/kernel/nmi_watchdog",
	"/proc/sys/kernel/perf_event_paranoid",
	"/proc/sys/kernel/perf_event_max_sample_rate",
};

static const char *in_machine(const char *path, char buffer[static PATH_MAX])
{
	snprintf(buffer, PATH_MAX, "%s/%s", getenv("SIMULATED_MACHINE"), path);
	return buffer;
}

static const char *redirect(const char *path, char buffer[static PATH_MAX])
{
	for (size_t i = 0; i < sizeof(replaced_prefixes) / sizeof(*replaced_prefixes); i++)
		if (strncmp(path, replaced_prefixes[i], strlen(replaced_prefixes[i])) == 0)
			return in_machine(path, buffer);
	return path;
}

#define DEFINE_OPEN(name)                                                                          \
	EXPORTED int name(const char *path, int flags, ...)                                        \
	{                                                                                          \
		char buffer[PATH_MAX];                                                             \
		va_list arguments;                                                                 \
                                                                                                   \
		va_start(arguments, flags);                                                        \
		mode_t mode = va_arg(arguments, mode_t);                                           \
		va_end(arguments);                                                                 \
		return REAL(name)(redirect(path, buffer), flags, mode);                            \
	}

DEFINE_OPEN(open)
DEFINE_OPEN(open64)

EXPORTED FILE *fopen(const char *path, const char *mode)
{
	return REAL(fopen)(redirect(path, (char[PATH_MAX]){ 0 }), mode);
}

EXPORTED FILE *fopen64(const char *path, const char *mode)
{
	return REAL(fopen64)(redirect(path, (char[PATH_MAX]){ 0 }), mode);
}

EXPORTED DIR *opendir(const char *path)
{
	return REAL(opendir)(redirect(path, (char[PATH_MAX]){ 0 }));
}

EXPORTED int access(const char *path, int mode)
{
	return REAL(access)(redirect(path, (char[PATH_MAX]){ 0 }), mode);
}

EXPORTED int uname(struct utsname *system)
{
	struct line version = machine_read("settings/kernel");
	int result = REAL(uname)(system);

	if (*version.text)
		snprintf(system->release, sizeof(system->release), "%.32s.0", version.text);
	return result;
}

struct line machine_read(const char *path_format, ...)
{
	struct line line = { "" };
	char path[PATH_MAX / 2];
	va_list arguments;

	va_start(arguments, path_format);
	vsnprintf(path, sizeof(path), path_format, arguments);
	va_end(arguments);

	int fd = REAL(open)(in_machine(path, (char[PATH_MAX]){ 0 }), O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return line;
	if (REAL(read)(fd, line.text, sizeof(line.text) - 1) > 0)
		line.text[strcspn(line.text, "\n")] = 0;
	REAL(close)(fd);
	return line;
}

void machine_append(const char *path, const char *text)
{
	int fd = REAL(open)(in_machine(path, (char[PATH_MAX]){ 0 }),
			    O_WRONLY | O_APPEND | O_CLOEXEC);

	if (fd >= 0) {
		dprintf(fd, "%s\n", text);
		REAL(close)(fd);
	}
}

long setting_number(const char *name, long otherwise)
{
	struct line line = machine_read("settings/%s", name);

	return *line.text ? strtol(line.text, NULL, 10) : otherwise;
}

bool setting_is(const char *name, const char *value)
{
	return strcmp(machine_read("settings/%s", name).text, value) == 0;
}

bool kernel_is_before(int major, int minor)
{
	struct line version = machine_read("settings/kernel");
	char wanted[32];

	snprintf(wanted, sizeof(wanted), "%d.%d", major, minor);
	return *version.text && strverscmp(version.text, wanted) < 0;
}

bool cpu_is_in(const char *list, int cpu)
{
	for (char *end; *list; list = end + !!*end) {
		long first = strtol(list, &end, 10);
		long last = *end == '-' ? strtol(end + 1, &end, 10) : first;

		if (first <= cpu && cpu <= last)
			return true;
	}
	return false;
}
