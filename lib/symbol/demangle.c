/*
 * A mangled name can refer back to its own parts, so a few hundred bytes can stand for more text
 * than any machine holds. Both the output and the work behind it are therefore bounded.
 */
#include "symbol/demangle.h"

#include <ctype.h>
#include <setjmp.h>
#include <sys/param.h>

#include <libiberty/demangle.h>

#include "base/text.h"
#include "symbol/demangle_llvm.h"

#define PLT_SUFFIX "@plt"
#define OCAML_PREFIX "caml"

enum {
	MOST_PARTS = 50000,
	DEEPEST_NESTING = 1024,
	MOST_SAVED_TEMPLATES = 32768,
	MOST_D_STEPS = 1 << 22,
	/* Otherwise libiberty refuses every name over 1,024 bytes, which templates often pass. */
	CPLUS_OPTIONS = DMGL_ANSI | DMGL_NO_RECURSE_LIMIT
};

struct demangle_output {
	char *text;
	size_t length;
	jmp_buf when_full;
};

static void append(const char *text, size_t length, void *argument)
{
	struct demangle_output *output = argument;

	if (length > LOG_LONGEST_NAME - output->length)
		longjmp(output->when_full, 1);
	if (length)
		memcpy(output->text + output->length, text, length);
	output->length += length;
	output->text[output->length] = 0;
}

struct demangle_tree {
	const struct demangle_component *first, *end;
	size_t parts;
};

/* Counts the parts as a walk without memory meets them, and stops at the limits. */
static bool is_small(struct demangle_tree *tree, const struct demangle_component *part,
		     unsigned depth)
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
	struct demangle_tree tree = { .first = memory };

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

static bool put(const char *text, size_t length, struct demangled *out)
{
	if (!length || length > LOG_LONGEST_NAME)
		return false;
	*(char *)mempcpy(out->text, text, length) = 0;
	return true;
}

static bool with_libiberty(const char *name, struct demangle_output *output)
{
	if (setjmp(output->when_full))
		return false;
	/* Rust's older names are also valid C++, so it goes first. */
	if (rust_demangle_callback(name, 0, append, output))
		return output->length > 0;
	output->length = 0;
	return fits_the_stack(name) && packs_are_small(name) &&
	       cplus_demangle_v3_callback(name, CPLUS_OPTIONS, append, output) &&
	       output->length > 0;
}

/* libiberty goes first because it spells names as perf, gdb and c++filt do. */
static bool demangle_cplus_or_rust(const char *name, struct demangled *out)
{
	return with_libiberty(name, &(struct demangle_output){ .text = out->text }) ||
	       (name[1] == 'Z' && demangle_with_llvm(name, out->text, sizeof(out->text)));
}

/* How far a back reference leads: base 26 in capitals, with a small letter as its last digit. */
static size_t d_reference_distance(const char *digits)
{
	size_t distance = 0;

	for (; isupper(*digits) && distance <= LOG_LONGEST_NAME; digits++)
		distance = distance * 26 + (*digits - 'A');
	return islower(*digits) ? distance * 26 + (*digits - 'a') : 0;
}

/*
 * libiberty expands D's back references without a limit. One to a type may cover all up to itself.
 */
static bool d_name_is_small(const char *name)
{
	uint32_t steps_before[LOG_LONGEST_NAME + 1] = { 0 };

	for (size_t at = 0; name[at]; at++) {
		size_t distance = name[at] == 'Q' ? d_reference_distance(name + at + 1) : 0;
		uint32_t steps = 1;

		if (distance && distance <= at)
			steps += isdigit(name[at - distance])
					 ? MIN(strtoul(name + at - distance, NULL, 10), distance)
					 : steps_before[at] - steps_before[at - distance];
		steps_before[at + 1] = steps_before[at] + steps;
		if (steps_before[at + 1] > MOST_D_STEPS)
			return false;
	}
	return true;
}

/* The length of `shapes.Grid.relax(int) const` up to its parameters. */
static size_t d_length_without_parameters(const char *text)
{
	const char *at = strrchr(text, ')');
	unsigned depth = 0;

	if (!at || (at[1] && at[1] != ' '))
		return strlen(text);
	for (; at > text; at--) {
		depth += (*at == ')') - (*at == '(');
		if (!depth)
			return at[-1] == '!' ? strlen(text) : (size_t)(at - text);
	}
	return strlen(text);
}

static bool demangle_d(char *name, struct demangled *out)
{
	*strchrnul(name, '.') = 0;

	AUTO_FREE char *text = d_name_is_small(name) ? dlang_demangle(name, DMGL_DLANG) : NULL;

	return text && put(text, d_length_without_parameters(text), out);
}

/* camlStdlib__List__map_123: `__` is a dot, and `$3e` a character by its code. */
static bool demangle_ocaml(const char *name, struct demangled *out)
{
	char *end = out->text;

	for (const char *at = name + strlen(OCAML_PREFIX); *at; at++) {
		if (at[0] == '_' && at[1] == '_') {
			*end++ = '.';
			at++;
		} else if (at[0] == '$' && isxdigit(at[1]) && isxdigit(at[2])) {
			*end++ = (char)strtoul((char[]){ at[1], at[2], 0 }, NULL, 16);
			at += 2;
		} else {
			*end++ = *at;
		}
	}
	*end = 0;
	return true;
}

/* Ljava/lang/String;indexOf(I)I */
static bool demangle_java(char *name, struct demangled *out)
{
	size_t class_length = strcspn(name, "; ()");
	size_t length = strcspn(name, " ()");

	if (class_length < 2 || name[class_length] != ';' || name[length] != '(' ||
	    length == class_length + 1 || !strchr(name + length, ')'))
		return false;
	for (size_t i = 0; i <= class_length; i++)
		if (name[i] == '/' || name[i] == ';')
			name[i] = '.';
	return put(name + 1, length - 1, out);
}

bool demangle(const char *name, struct demangled *out)
{
	bool is_ocaml = text_starts_with(name, OCAML_PREFIX) && isupper(name[strlen(OCAML_PREFIX)]);

	if (!is_ocaml && name[0] != 'L' && (name[0] != '_' || !name[1] || !strchr("ZRD", name[1])))
		return false;

	size_t length = strcspn(name, "@");
	const char *suffix = strcmp(name + length, PLT_SUFFIX) == 0 ? PLT_SUFFIX : "";
	struct demangled bare;

	if (!put(name, length, &bare))
		return false;

	bool is_demangled = is_ocaml	     ? demangle_ocaml(bare.text, out)
			    : name[0] == 'L' ? demangle_java(bare.text, out)
			    : name[1] == 'D' ? demangle_d(bare.text, out)
					     : demangle_cplus_or_rust(bare.text, out);

	if (!is_demangled || strlen(out->text) + strlen(suffix) > LOG_LONGEST_NAME)
		return false;
	stpcpy(strchr(out->text, 0), suffix);
	return true;
}

bool demangle_ada(const char *name, struct demangled *out)
{
	/*
	 * libiberty leaves room for one attribute, such as SO for 'Output, and overruns with more.
	 */
	if (!(text_starts_with(name, "_ada_") || (islower(name[0]) && strstr(name, "__"))) ||
	    strchr(name, 'S') != strrchr(name, 'S'))
		return false;

	AUTO_FREE char *text = ada_demangle(name, DMGL_GNAT);

	return text && text[0] != '<' && put(text, strlen(text), out);
}

bool is_gnat_symbol(const char *name)
{
	return strcmp(name, "adainit") == 0 || text_starts_with(name, "__gnat_") ||
	       (islower(name[0]) && strstr(name, "___elab"));
}
