#include "annotate/source_files.h"

#include <sys/stat.h>

#include "base/text.h"

enum {
	TAB_COLUMNS = 8
};

struct error *annotate_check_source_map(const char *map)
{
	const char *equals = strchr(map, '=');

	if (!equals || equals == map || !equals[1])
		return error_hint(error_usage("'%s' is not of the form OLD=NEW", map),
				  "name the folder as it was at build time and as it is here: "
				  "/build/src=/home/me/src");
	return NULL;
}

struct error *source_files_create(const struct annotate_options *options, struct source_files *out)
{
	*out = (struct source_files){ options };
	for (size_t i = 0; i < options->source_map_count; i++)
		TRY(annotate_check_source_map(options->source_maps[i]));
	return root_create(options->sysroot, &out->root);
}

void source_files_release(struct source_files *sources)
{
	ARRAY_EACH(source, &sources->texts) {
		free(source->bytes);
		free(source->lines.items);
	}
	TABLE_RELEASE(&sources->texts);
	root_release(&sources->root);
}

/* What follows a map's OLD in path, or NULL. "." stands for the folder of every relative path. */
static const char *after_prefix(const char *path, const char *map)
{
	size_t length = strcspn(map, "=");

	while (length && map[length - 1] == '/')
		length--;
	if (length == 1 && *map == '.')
		return *path == '/' ? NULL : path;
	if (length > 2 && text_starts_with(map, "./")) {
		map += 2;
		length -= 2;
	}
	return strncmp(path, map, length) == 0 && (path[length] == '/' || !path[length])
		       ? path + length
		       : NULL;
}

static int open_source(const struct source_files *sources, const char *path)
{
	for (size_t i = 0; i < sources->options->source_map_count; i++) {
		const char *map = sources->options->source_maps[i];
		const char *rest = after_prefix(path, map);
		const char *new = strchr(map, '=') + 1;
		/* Shells do not expand a tilde that follows OLD=. */
		const char *home = text_starts_with(new, "~/") ? getenv("HOME") : NULL;
		AUTO_FREE char *mapped = rest ? text_format("%s%s%s%s", home ?: "", new + !!home,
							    *rest ? "/" : "", rest)
					      : NULL;
		int fd = mapped ? root_open_file(&ROOT_OF_HOST, mapped) : -1;

		if (fd >= 0)
			return fd;
	}

	int fd = root_open_file(&sources->root, path);

	/* A sysroot is the device's tree, and the sources are where they were compiled. */
	return fd < 0 && sources->root.sysroot ? root_open_file(&ROOT_OF_HOST, path) : fd;
}

static struct error *read_source(const struct source_files *sources, struct source_text *source)
{
	AUTO_CLOSE int fd = open_source(sources, source->key);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0 || status.st_size >> 20 >= SOURCES_LARGEST_MIB)
		return NULL;
	source->changed_s = status.st_mtime;
	TRY_ALLOC(source->bytes = calloc(1, status.st_size + 1));
	if (read(fd, source->bytes, status.st_size) < 0)
		free(TAKE(source->bytes));
	for (char *rest = source->bytes; rest;)
		TRY(ARRAY_PUSH(&source->lines, strsep(&rest, "\n")));
	return NULL;
}

struct error *source_files_find(struct source_files *sources, const char *path,
				struct source_text **out)
{
	bool is_new;

	TRY(TABLE_INTERN(&sources->texts, path, out, &is_new));
	return is_new ? read_source(sources, *out) : NULL;
}

const char *source_text_line(const struct source_text *source, uint32_t line, struct arena *text)
{
	char shown[SOURCES_LONGEST_LINE + TAB_COLUMNS];
	size_t length = 0;

	if (!line || line > source->lines.count)
		return "";
	for (const char *at = source->lines.items[line - 1]; *at && length < SOURCES_LONGEST_LINE;
	     at++) {
		size_t width = *at == '\t' ? TAB_COLUMNS - length % TAB_COLUMNS : 1;

		memset(shown + length, *at == '\t' ? ' ' : *at, width);
		length += width;
	}
	while (length && (shown[length - 1] == ' ' || shown[length - 1] == '\r'))
		length--;
	return arena_text(text, shown, length);
}
