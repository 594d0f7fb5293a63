#include "perf/mapfile.h"

#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

enum {
	LONGEST_PATTERN = 200,
	MOST_OPERATORS = 6, /* groups and repeats, each of which multiplies the time of a match */
	MOST_LINES = 10000,
	MOST_FILES = 64,
};

enum {
	COLUMN_PROCESSOR,
	COLUMN_PATH = 2,
	COLUMN_KIND,
	COLUMN_CORE_ROLE = 6,
	COLUMN_COUNT,
};

/* Past "[0-9]" or "[[:xdigit:]]"; NULL if it is not closed. */
static const char *end_of_class(const char *at)
{
	for (at++; *at && *at != ']'; at++)
		if (text_starts_with(at, "[:") && strchr(at, ']'))
			at = strchr(at, ']');
	return *at ? at + 1 : NULL;
}

/*
 * Rewrites a regular expression for fnmatch with FNM_EXTMATCH, as regcomp would add 65 KB to the
 * static recorder. It takes what mapfiles use: groups, alternatives, classes, and repeats of a
 * class or a letter. False for anything else.
 */
static bool regex_to_glob(const char *at, char glob[static 2 * LONGEST_PATTERN])
{
	int depth = 0, operators = 0;

	if (strlen(at) > LONGEST_PATTERN)
		return false;
	for (glob = stpcpy(glob, "@("); *at && depth >= 0 && operators < MOST_OPERATORS;) {
		if (strchr("(|)", *at)) {
			depth += (*at == '(') - (*at == ')');
			operators += *at == '(';
			glob = *at == '(' ? stpcpy(glob, "@(") : mempcpy(glob, at, 1);
			at++;
			continue;
		}

		const char *end = *at == '[' ? end_of_class(at) : at + 1;

		if (!end || !(isalnum((unsigned char)*at) || strchr("[.-_ ", *at)))
			return false;

		bool repeats = *end && strchr("*+?", *end);

		if (repeats)
			glob = mempcpy(glob, (char[]){ *end, '(' }, 2);
		glob = mempcpy(glob, *at == '.' ? "?" : at, end - at);
		glob = stpcpy(glob, repeats ? ")" : "");
		operators += repeats;
		at = end + repeats;
	}
	stpcpy(glob, ")");
	return !*at && !depth;
}

/* 1 or 0; -1 if the pattern is not valid. It may leave out the stepping. */
static int pattern_matches(const char *pattern, const struct cpu_id *id)
{
	struct phrase name = cpu_id_text(id);
	char glob[2 * LONGEST_PATTERN], *end;

	if (strncasecmp(pattern, "0x", 2) == 0) {
		uint64_t midr = strtoull(pattern, &end, 16);

		if (!*end)
			return id->midr && (midr & MIDR_MODEL_MASK) == id->midr;
	}
	if (!regex_to_glob(pattern, glob))
		return -1;
	if (fnmatch(glob, name.text, FNM_EXTMATCH | FNM_CASEFOLD) == 0)
		return 1;
	*(strrchr(name.text, '-') ?: strchr(name.text, 0)) = 0;
	return fnmatch(glob, name.text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static const char *pmu_of_role(const char *role)
{
	return strcasecmp(role, "Core") == 0		? "cpu_core"
	       : strcasecmp(role, "Atom") == 0		? "cpu_atom"
	       : strcasecmp(role, "LowPower_Atom") == 0 ? "cpu_lowpower"
							: NULL;
}

static char *take_line(char **text)
{
	char *end = *text + strcspn(*text, "\r\n");
	bool is_crlf = text_starts_with(end, "\r\n");
	char *line = strsep(text, "\r\n");

	if (is_crlf)
		++*text;
	return trim_in_place(line);
}

static const char *take_column(char **line)
{
	char *column = *line ? trim_in_place(strsep(line, ",")) : NULL;
	size_t length = column ? strlen(column) : 0;

	if (length < 2 || column[0] != '"' || column[length - 1] != '"')
		return column ?: "";
	column[length - 1] = 0;
	return trim_in_place(column + 1);
}

static struct error *damaged(const char *path, unsigned line, const char *what)
{
	return error_hint(error_create("%s:%u: %s", path, line, what),
			  "a row is like GenuineIntel-6-8F,V1,/SPR/events/core.json,core");
}

struct error *mapfile_parse(const char *path, char *text, const struct cpu_id *id,
			    struct mapfile_rows *rows)
{
	text += text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
	for (unsigned number = 1; text; number++) {
		char *line = take_line(&text);
		const char *columns[COLUMN_COUNT];

		if (number > MOST_LINES)
			return damaged(path, number, "more lines than a mapfile may have");
		if (!line[strspn(line, ", \t")] || *line == '#')
			continue;
		for (size_t i = 0; i < COLUMN_COUNT; i++)
			columns[i] = take_column(&line);

		const char *kind = columns[COLUMN_KIND];
		bool is_hybrid = strcasecmp(kind, "hybridcore") == 0;
		int matches = pattern_matches(columns[COLUMN_PROCESSOR], id);
		struct mapfile_row row = { columns[COLUMN_PATH],
					   pmu_of_role(columns[COLUMN_CORE_ROLE]), number };

		if (!*kind || !*row.path || !*columns[COLUMN_PROCESSOR])
			return damaged(path, number, "a column is missing");
		if (matches < 0)
			return damaged(path, number,
				       "the first column is no pattern of processors");
		if (!matches || !(is_hybrid || strcasecmp(kind, "core") == 0 ||

				  strncasecmp(kind, "uncore", 6) == 0))
			continue;
		if (is_hybrid && !row.core)
			return damaged(path, number, "the role of the core is missing or unknown");
		if (rows->count == MOST_FILES)
			return damaged(path, number, "too many files for one processor");
		TRY(ARRAY_PUSH(rows, row));
		/* perf names a folder, and takes only the first row that matches. */
		if (!strcasestr(row.path, ".json"))
			break;
	}
	return NULL;
}
