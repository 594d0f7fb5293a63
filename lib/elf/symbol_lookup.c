#include "base/saturating.h"
#include "base/text.h"
#include "elf/symbol_list.h"

enum {
	/* How far a lookup goes back over aliases and nested functions. */
	MOST_ALIASES = 4096,
	MOST_NESTED = 16
};

static size_t obscurity(const char *name)
{
	/* __vdso_time beats time, so that it is told from the C library's, which calls it. */
	if (text_starts_with(name, "__vdso_"))
		return 0;
	/* Internal aliases of glibc and of the kernel. */
	if (text_starts_with(name, "__GI_") || text_starts_with(name, "__pi_"))
		return SIZE_MAX;
	return 1 + strspn(name, "_");
}

bool elf_alias_is_better(const char *name, enum elf_binding binding, const char *other,
			 enum elf_binding other_binding)
{
	int order = COMPARE(binding == ELF_LABEL, other_binding == ELF_LABEL);

	if (!order)
		order = COMPARE(obscurity(name), obscurity(other));
	if (!order)
		order = COMPARE(binding, other_binding);
	/* Among exported names free beats cfree; among local ones the longer says more. */
	if (!order)
		order = COMPARE(strlen(name), strlen(other)) * (binding == ELF_LOCAL ? -1 : 1);
	return (order ? order : strcmp(name, other)) < 0;
}

bool elf_symbols_find(const struct elf_symbols *symbols, uint64_t address, struct elf_symbol *out)
{
	const struct elf_function *functions = symbols->functions.items;
	size_t end =
		array_count_up_to(functions, symbols->functions.count, sizeof(*functions), address);
	const struct elf_function *best = NULL;

	for (size_t back = 1; back <= MIN(end, best ? MOST_ALIASES : MOST_NESTED); back++) {
		const struct elf_function *function = &functions[end - back];

		if (best && function->address != best->address)
			break;
		if (address - function->address < function->size &&
		    (!best || elf_alias_is_better(function->name, function->binding, best->name,
						  best->binding)))
			best = function;
	}
	if (best)
		*out = elf_symbols_at(symbols, best - functions);
	return best;
}

struct address_range elf_symbols_alike(const struct elf_symbols *symbols, uint64_t address)
{
	const struct elf_function *functions = symbols->functions.items;
	size_t count = symbols->functions.count;
	size_t end = array_count_up_to(functions, count, sizeof(*functions), address);
	struct address_range alike = { end ? functions[end - 1].address : 0,
				       end < count ? functions[end].address : UINT64_MAX };

	for (size_t i = saturating_sub(end, MOST_NESTED); i < end; i++) {
		uint64_t function_end = functions[i].address + functions[i].size;

		if (function_end <= address)
			alike.start = MAX(alike.start, function_end);
		else
			alike.end = MIN(alike.end, function_end);
	}
	return alike;
}

size_t elf_symbols_count(const struct elf_symbols *symbols)
{
	return symbols->functions.count;
}

struct elf_symbol elf_symbols_at(const struct elf_symbols *symbols, size_t index)
{
	const struct elf_function *function = &symbols->functions.items[index];

	return (struct elf_symbol){ function->address, function->size, function->name,
				    function->is_indirect, function->binding == ELF_LABEL };
}

bool elf_symbols_next_alias(const struct elf_symbols *symbols, uint64_t address, size_t *position,
			    const char **name)
{
	const struct elf_function *functions = symbols->functions.items;
	size_t end =
		array_count_up_to(functions, symbols->functions.count, sizeof(*functions), address);

	if (++*position > MIN(end, MOST_ALIASES) || functions[end - *position].address != address)
		return false;
	*name = functions[end - *position].name;
	return true;
}
