/*
 * A mangled name can refer back to its own parts, so a few hundred bytes can stand for more text
 * than any machine holds. Both the output and the work behind it are therefore bounded.
 */
#include "symbol/demangle.h"

#include <setjmp.h>

#include <libiberty/demangle.h>

#include "base/cleanup.h"

#define PLT_SUFFIX "@plt"

enum {
	MOST_PARTS = 50000,
	DEEPEST_NESTING = 1024,
	MOST_SAVED_TEMPLATES = 32768,
	/* Otherwise libiberty refuses every name over 1,024 bytes, which templates often pass. */
	CPLUS_OPTIONS = DMGL_ANSI | DMGL_NO_RECURSE_LIMIT
};

struct output {
	char *text;
	size_t length;
	jmp_buf when_full;
};

static void append(const char *text, size_t length, void *argument)
{
	struct output *output = argument;

	if (length > LOG_LONGEST_NAME - output->length)
		longjmp(output->when_full, 1);
	if (length)
		memcpy(output->text + output->length, text, length);
	output->length += length;
	output->text[output->length] = 0;
}

struct tree {
	const struct demangle_component *first, *end;
	size_t parts;
};

/* Counts the parts as a walk without memory meets them, and stops at the limits. */
static bool is_small(struct tree *tree, const struct demangle_component *part, unsigned depth)
{
	if (part < tree->first || part >= tree->end)
		return true;
	if (++tree->parts > MOST_PARTS || depth > DEEPEST_NESTING)
		return false;
	switch (part->type) {
	case DEMANGLE_COMPONENT_NAME:
	case DEMANGLE_COMPONENT_OPERATOR:
	case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
	case DEMANGLE_COMPONENT_FIXED_TYPE:
	case DEMANGLE_COMPONENT_CTOR:
	case DEMANGLE_COMPONENT_DTOR:
	case DEMANGLE_COMPONENT_BUILTIN_TYPE:
	case DEMANGLE_COMPONENT_EXTENDED_BUILTIN_TYPE:
	case DEMANGLE_COMPONENT_SUB_STD:
	case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
	case DEMANGLE_COMPONENT_FUNCTION_PARAM:
	case DEMANGLE_COMPONENT_CHARACTER:
	case DEMANGLE_COMPONENT_NUMBER:
	case DEMANGLE_COMPONENT_UNNAMED_TYPE:
		return true;
	case DEMANGLE_COMPONENT_LAMBDA:
	case DEMANGLE_COMPONENT_DEFAULT_ARG:
		return is_small(tree, part->u.s_unary_num.sub, depth + 1);
	default:
		return is_small(tree, part->u.s_binary.left, depth + 1) &&
		       is_small(tree, part->u.s_binary.right, depth + 1);
	}
}

/* To expand a parameter pack, libiberty searches the whole tree before it prints anything. */
static bool packs_are_small(const char *name)
{
	AUTO_FREE void *memory = NULL;

	if (!strstr(name, "Dp") && !strstr(name, "sp") && !strstr(name, "sZ") &&
	    !strstr(name, "sP"))
		return true;

	const struct demangle_component *root =
		cplus_demangle_v3_components(name, CPLUS_OPTIONS, &memory);
	struct tree tree = { .first = memory };

	if (!root)
		return false;
	tree.end = tree.first + 2 * strlen(name);
	return is_small(&tree, root, 0);
}

/* libiberty takes stack for every template times every reference to a template's parameter. */
static bool fits_the_stack(const char *name)
{
	size_t templates = 0, references = 0;

	for (const char *at = name; *at; at++) {
		templates += *at == 'I';
		references += (*at == 'R' || *at == 'O') && (at[1] == 'T' || at[1] == 'S');
	}
	return templates * references <= MOST_SAVED_TEMPLATES;
}

static bool print(const char *name, const char *suffix, struct output *output)
{
	if (setjmp(output->when_full))
		return false;
	/* Rust's older names are also valid C++, so it goes first. */
	if (!rust_demangle_callback(name, 0, append, output)) {
		output->length = 0;
		if (!fits_the_stack(name) || !packs_are_small(name) ||
		    !cplus_demangle_v3_callback(name, CPLUS_OPTIONS, append, output))
			return false;
	}
	append(suffix, strlen(suffix), output);
	return output->length > 0;
}

bool demangle(const char *name, struct demangled *out)
{
	if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R'))
		return false;

	struct output output = { .text = out->text };
	size_t length = strcspn(name, "@");
	char bare[LOG_LONGEST_NAME + 1];

	if (length > LOG_LONGEST_NAME)
		return false;
	*(char *)mempcpy(bare, name, length) = 0;
	return print(bare, strcmp(name + length, PLT_SUFFIX) == 0 ? PLT_SUFFIX : "", &output);
}
