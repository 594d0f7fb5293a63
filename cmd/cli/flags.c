#include "cli/flags.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

enum {
	HELP_COLUMN = 28
};

struct parser {
	const struct flag_group *groups;
	char **next;
	char *options;
	bool *wants_help;

	/* When repeating flags instead of setting them. */
	const struct flag *const *tables;
	struct command_line *line;
};

struct error *flag_switch(void *field, const char *text)
{
	*(bool *)field = true;
	return NULL;
}

struct error *flag_text(void *field, const char *text)
{
	*(const char **)field = text;
	return *text ? NULL : error_usage("the value is empty");
}

struct error *flag_texts(void *field, const char *text)
{
	return ARRAY_PUSH((struct word_list *)field, text);
}

struct error *flag_count(void *field, const char *text)
{
	return parse_count(text, 1, INT64_MAX, field);
}

struct error *flag_duration(void *field, const char *text)
{
	TRY(parse_duration(text, field));
	return *(uint64_t *)field ? NULL : error_usage("the time must be above zero");
}

struct error *flag_size(void *field, const char *text)
{
	return parse_size(text, field);
}

struct error *flag_decimal(void *field, const char *text)
{
	return parse_decimal(text, field);
}

struct error *flag_ids(void *field, const char *text)
{
	return parse_id_list(text, field);
}

/* By letter if length is 0. Names are never abbreviated: a new flag must break no script. */
static const struct flag *find_flag(const struct parser *parser, const char *name, size_t length,
				    size_t *field)
{
	for (const struct flag_group *group = parser->groups; group->flags; group++)
		for (const struct flag *flag = group->flags; flag->name; flag++) {
			*field = group->offset + flag->offset;
			if (length ? !strncasecmp(flag->name, name, length) && !flag->name[length]
				   : flag->letter == *name)
				return flag;
		}
	return NULL;
}

static struct error *repeat_flag(struct parser *parser, const struct flag *flag, const char *value)
{
	AUTO_FREE char *word = text_format("--%s%s%s", flag->name, value ? "=" : "", value ?: "");
	const char *kept;

	TRY_ALLOC(word);
	for (const struct flag *const *table = parser->tables; *table; table++)
		for (const struct flag *row = *table; row->name; row++)
			if (row == flag) {
				TRY_ALLOC(kept = arena_strdup(&parser->line->text, word));
				return ARRAY_PUSH(&parser->line->words, kept);
			}
	return NULL;
}

static struct error *apply(struct parser *parser, const struct flag *flag, size_t field,
			   const char *value)
{
	return parser->line ? repeat_flag(parser, flag, value)
			    : flag->set(parser->options + field, value);
}

static struct error *set_flag(struct parser *parser, const struct flag *flag, size_t field,
			      const char *attached)
{
	const char *next = *parser->next;
	bool is_optional = flag->value && flag->value[0] == '[';

	if (!flag->set)
		return error_hint(error_usage("perf has this flag, but pmcprof does not"), "%s",
				  flag->help);
	if (!flag->value && attached)
		return error_usage("takes no value");
	if (!flag->value || attached)
		return apply(parser, flag, field, attached);
	if (is_optional && !(next && isdigit((unsigned char)*next)))
		return apply(parser, flag, field, NULL);
	if (!next || strcmp(next, "--") == 0)
		return error_usage("needs a value: %s", flag->value);
	parser->next++;
	return apply(parser, flag, field, next);
}

static struct error *parse_long(struct parser *parser, const char *name)
{
	size_t length = strcspn(name, "=");
	size_t field;
	const struct flag *flag = length ? find_flag(parser, name, length, &field) : NULL;

	*parser->wants_help = strcasecmp(name, "help") == 0;
	if (*parser->wants_help)
		return NULL;
	if (!flag)
		return error_usage("unknown flag --%.*s", (int)length, name);
	return error_context(set_flag(parser, flag, field, name[length] ? name + length + 1 : NULL),
			     "--%s", flag->name);
}

static struct error *parse_letters(struct parser *parser, const char *letters)
{
	for (; *letters; letters++) {
		size_t field;
		const struct flag *flag = find_flag(parser, letters, 0, &field);

		*parser->wants_help = *letters == 'h';
		if (*parser->wants_help)
			break;
		if (!flag)
			return error_usage("unknown flag -%c", *letters);
		TRY(error_context(set_flag(parser, flag, field,
					   flag->value && letters[1] ? letters + 1 : NULL),
				  "-%c", *letters));
		if (flag->value)
			break;
	}
	return NULL;
}

/* Reads flags until the end or a command. Words between them go to operands, if it is not NULL. */
static struct error *parse_flags(struct parser *parser, enum operand_style style,
				 struct operands *operands)
{
	while (*parser->next && !*parser->wants_help) {
		char *word = *parser->next;
		bool is_flag = word[0] == '-' && word[1];

		if (!is_flag && style == OPERANDS_COMMAND)
			break;
		parser->next++;
		if (strcmp(word, "--") == 0)
			break;
		if (is_flag)
			TRY(word[1] == '-' ? parse_long(parser, word + 2)
					   : parse_letters(parser, word + 1));
		else if (operands)
			operands->words[operands->count++] = word;
	}
	return NULL;
}

struct error *flags_parse(const struct flag_group *groups, enum operand_style style, char **argv,
			  void *options, struct operands *operands, bool *wants_help)
{
	struct parser parser = { groups, argv + 1, options, wants_help };

	*operands = (struct operands){ .words = argv + 1 };
	*wants_help = false;
	TRY(parse_flags(&parser, style, operands));
	while (style == OPERANDS_WORDS && *parser.next)
		operands->words[operands->count++] = *parser.next++;
	operands->command = *parser.next ? parser.next : NULL;
	return NULL;
}

void command_line_release(struct command_line *line)
{
	free(line->words.items);
	arena_release(&line->text);
}

struct error *flags_repeat(const struct flag_group *groups, enum operand_style style, char **argv,
			   const struct flag *const *tables, struct command_line *line)
{
	return parse_flags(&(struct parser){ groups, argv, NULL, &(bool){ false }, tables, line },
			   style, NULL);
}

static void print_flag(const struct flag *flag, FILE *stream)
{
	int used =
		flag->letter ? fprintf(stream, "  -%c, ", flag->letter) : fprintf(stream, "      ");

	used += fprintf(stream, "--%s", flag->name);
	if (flag->value)
		used += fprintf(stream, " %s", flag->value);
	if (used > HELP_COLUMN - 2) {
		fputc('\n', stream);
		used = 0;
	}
	fprintf(stream, "%*s%s\n", HELP_COLUMN - used, "", flag->help);
}

void flags_print_help(const struct flag_group *groups, FILE *stream)
{
	for (; groups->flags; groups++)
		for (const struct flag *flag = groups->flags; flag->name; flag++)
			if (flag->set)
				print_flag(flag, stream);
	print_flag(&(struct flag){ .letter = 'h', .name = "help", .help = "show this help" },
		   stream);
}
