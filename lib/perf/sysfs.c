#include "perf/sysfs.h"

#include <ctype.h>
#include <dirent.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <strings.h>

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

static struct error *add_name(struct sysfs_names *names, const char *name)
{
	TRY(ARRAY_RESERVE(names, names->count + 1));
	TRY_ALLOC(names->items[names->count] = strdup(name));
	names->count++;
	return NULL;
}

struct error *sysfs_list(struct sysfs_names *names, const char *path_format, ...)
{
	struct error *error = NULL;
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, path_format);
	vsnprintf(path, sizeof(path), path_format, arguments);
	va_end(arguments);

	DIR *folder = opendir(path);

	if (!folder)
		return NULL;
	for (struct dirent *entry; !error && (entry = readdir(folder));)
		if (entry->d_name[0] != '.')
			error = add_name(names, entry->d_name);
	closedir(folder);
	ARRAY_SORT(names, compare_names);
	return error;
}

const char *sysfs_names_find(const struct sysfs_names *names, const char *name)
{
	ARRAY_EACH(entry, names)
		if (strcasecmp(*entry, name) == 0)
			return *entry;
	return NULL;
}

void sysfs_names_release(struct sysfs_names *names)
{
	ARRAY_EACH(entry, names)
		free(*entry);
	free(names->items);
}

char *trim_in_place(char *text)
{
	for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]);)
		text[--length] = 0;
	while (isspace((unsigned char)*text))
		text++;
	return text;
}
