#include "pmcprof/ssh_flags.h"

#include "base/text.h"
#include "log/output.h"
#include "source/remote.h"

static struct error *flag_port(void *field, const char *text)
{
	return parse_count(text, 1, UINT16_MAX, field);
}

static struct error *flag_ssh_option(void *field, const char *text)
{
	return ARRAY_PUSH((struct argument_list *)field, text);
}

#define FIELD(name) offsetof(struct ssh_options, name)

const struct flag ssh_flags[] = {
	{ 0, "ssh", "HOST", flag_text, FIELD(host),
	  "do it on [USER@]HOST[:PORT], which needs no pmcprof" },
	{ 0, "ssh-port", "PORT", flag_port, FIELD(port), "the port of its ssh server" },
	{ 0, "ssh-identity", "FILE", flag_text, FIELD(identity), "the private key to log in with" },
	{ 0, "ssh-option", "OPTION", flag_ssh_option, FIELD(more),
	  "KEY=VALUE or flags for ssh; may be repeated" },
	{ 0, "remote-prefix", "WORDS", flag_text, FIELD(prefix),
	  "run pmcprof there through this, such as sudo" },
	{ 0, "remote-program", "PATH", flag_text, FIELD(program), "pmcprof's path on that host" },
	{ 0, "remote-dir", "DIR", flag_text, FIELD(folder), "upload the recorder to this folder" },
	{ 0 },
};

struct error *ssh_flags_check(const struct ssh_options *options)
{
	const char *given = options->program	  ? "--remote-program"
			    : options->folder	  ? "--remote-dir"
			    : options->prefix	  ? "--remote-prefix"
			    : options->port	  ? "--ssh-port"
			    : options->identity	  ? "--ssh-identity"
			    : options->more.count ? "--ssh-option"
						  : NULL;

	if (given && !options->host)
		return error_usage("%s goes with --ssh", given);
	if (options->program && options->folder)
		return error_usage(
			"--remote-program names a pmcprof that is there, and --remote-dir "
			"uploads one: give one of them");
	return NULL;
}

struct remote_invocation {
	const struct ssh_options *options;
	struct argument_list arguments;
	int *status;
};

static struct error *print_remotely(const void *context, FILE *out)
{
	const struct remote_invocation *remote = context;

	return remote_print(remote->options, &remote->arguments, out, stderr, remote->status);
}

static struct error *repeat(const struct command *command, const struct invocation *invocation,
			    struct argument_list *out, struct command_line *flags)
{
	AUTO_ARRAY ARRAY(const struct flag *) tables = { 0 };
	const struct operands *operands = &invocation->operands;

	for (const struct flag_group *group = command->flags; group->flags; group++)
		if (group->flags != ssh_flags)
			TRY(ARRAY_PUSH(&tables, group->flags));
	TRY(ARRAY_PUSH(&tables, NULL));
	TRY(flags_repeat(command->flags, command->operand_style, invocation->arguments,
			 tables.items, flags));
	TRY(ARRAY_PUSH(out, command->name));
	ARRAY_EACH(word, &flags->words)
		if (!text_starts_with(*word, "--output="))
			TRY(ARRAY_PUSH(out, *word));
	TRY(ARRAY_PUSH(out, "--"));
	for (size_t i = 0; i < operands->count; i++)
		TRY(ARRAY_PUSH(out, operands->words[i]));
	for (char **word = operands->command; word && *word; word++)
		TRY(ARRAY_PUSH(out, *word));
	return NULL;
}

struct error *ssh_flags_run(const struct ssh_options *options, const struct command *command,
			    const char *output, struct invocation *invocation)
{
	SCOPED(command_line) flags = { 0 };
	AUTO_ARRAY struct argument_list arguments = { 0 };

	TRY(repeat(command, invocation, &arguments, &flags));
	TRY(output_check(output));
	return output_write(output, stdout, print_remotely,
			    &(struct remote_invocation){ options, arguments, &invocation->status });
}
