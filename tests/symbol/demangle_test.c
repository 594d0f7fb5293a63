#include "../support/unit.h"

#include "base/array.h"
#include "symbol/demangle.h"
#include "symbol/demangle_llvm.h"

static const char *demangled(const char *name)
{
	static struct demangled out;

	return demangle(name, &out) ? out.text : "(as it is)";
}

static void names_lose_parameters_hashes_and_suffixes(void **state)
{
	static const char *const cases[][2] = {
		{ "_ZN6shapes4GridIiE5relaxElPKc", "shapes::Grid<int>::relax" },
		{ "_ZNK3Foo3barEv.cold", "Foo::bar" },
		{ "_Z3maxIiET_S0_S0_", "max<int>" },
		{ "_Z4callIJilEEvDpT_", "call<int, long>" },
		{ "_Znwm@plt", "operator new@plt" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write" },
		{ "_ZN3std2rt10lang_start28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE",
		  "std::rt::lang_start::{{closure}}" },
		{ "_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar" },
		{ "_RNvNtC0_3foo3bar", "::foo::bar" },
		{ "_D6shapes4Grid5relaxMFiZv", "shapes.Grid.relax" },
		{ "_D6shapes4Grid4areaMxFZm.part.0", "shapes.Grid.area" },
		{ "_D6shapes__T3maxTiZQhFiiZi", "shapes.max!(int).max" },
		{ "_Dmain", "D main" },
		{ "_DYNAMIC", "(as it is)" },
		{ "camlStdlib__List__map_123", "Stdlib.List.map_123" },
		{ "camlOps__$3e$3e$3d_7", "Ops.>>=_7" },
		{ "caml_alloc", "(as it is)" },
		{ "Ljava/lang/String;indexOf(Ljava/lang/String;I)I", "java.lang.String.indexOf" },
		{ "LazyCompile:*f a.js;b(c)", "(as it is)" },
		{ "main", "(as it is)" },
		{ "_Z", "(as it is)" },
		{ "_Rubbish", "(as it is)" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_string_equal(demangled(cases[i][0]), cases[i][1]);
}

static void names_from_current_clang_are_demangled(void **state)
{
	static const char *const cases[][2] = {
		{ "_Z10by_conceptITkSt8integraliEvT_", "by_concept<int>" },
		{ "_Z7by_autoITnDaLi3EEvv.cold", "by_auto<3>" },
		{ "_Z11by_requiresIiQgtstT_Li1EEvS0_@plt", "by_requires<int>@plt" },
	};

	if (!demangle_with_llvm("_Z1fv", (char[8]){ 0 }, 8)) {
		print_message("this build has no LLVM\n");
		skip();
	}
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_string_equal(demangled(cases[i][0]), cases[i][1]);
}

static void ada_names_are_demangled_on_request(void **state)
{
	struct demangled out;

	require(demangle_ada("ada__text_io__put_line__2", &out));
	assert_string_equal(out.text, "ada.text_io.put_line");
	assert_false(demangle_ada("main", &out));
	assert_false(demangle_ada("aSO__aSO__aSO__aSO__aSO__aSO", &out));
}

/* Each parameter is an associative array from the one before it to the same. */
static void d_names_that_double_at_each_level_are_refused(void **state)
{
	char name[1024];
	char *end = stpcpy(name, "_D1fFHPiPi");

	for (int level = 0; level < 60; level++) {
		end = stpcpy(end, "HQgQi");
		stpcpy(end, "Zv");
		if (level == 2)
			assert_string_equal(demangled(name), "f");
	}
	assert_string_equal(demangled(name), "(as it is)");
}

static void long_names_are_demangled_up_to_the_limit(void **state)
{
	char name[2 * LOG_LONGEST_NAME];

	sprintf(name, "_ZN5space3000a%02999d3runEv", 0);
	assert_int_equal(strlen(demangled(name)), strlen("space::::run") + 3000);
	sprintf(name, "_ZN5space9000a%08999d3runEv", 0);
	assert_string_equal(demangled(name), "(as it is)");
}

/* Each level is a pair of the one inside it, which it names once and then refers back to. */
static void write_doubling(char *name, const char *before, unsigned levels)
{
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
	char *end = stpcpy(stpcpy(stpcpy(name, "_Z1fI"), before), "1pI");

	for (unsigned level = 1; level < levels; level++)
		end = stpcpy(end, "S0_I");
	end = stpcpy(end, "iiE");
	for (unsigned level = 1; level < levels; level++)
		end += sprintf(end, "S%c%c_E", digits[level / 36], digits[level % 36]);
	stpcpy(end, "Evv");
}

static void names_that_double_at_each_level_are_refused(void **state)
{
	char name[1024];

	write_doubling(name, "", 2);
	assert_string_equal(demangled(name), "f<p<p<int, int>, p<int, int> > >");
	write_doubling(name, "", 60);
	assert_string_equal(demangled(name), "(as it is)");
	write_doubling(name, "Dp", 60);
	assert_string_equal(demangled(name), "(as it is)");
}

static void deep_nesting_is_refused(void **state)
{
	char name[LOG_LONGEST_NAME];

	memset(name, 'P', sizeof(name));
	*stpcpy(name, "_Z1fI") = 'P';
	stpcpy(name + sizeof(name) - sizeof("iEvv"), "iEvv");
	assert_string_equal(demangled(name), "(as it is)");
}

static void many_templates_and_references_do_not_fill_the_stack(void **state)
{
	char name[LOG_LONGEST_NAME];
	char *end = stpcpy(name, "_Z1fI");

	for (int group = 0; group < 30; group++) {
		end = stpcpy(end, "J");
		for (int i = 0; i < 30; i++)
			end = stpcpy(end, "1aIRT_E");
		end = stpcpy(end, "E");
	}
	stpcpy(end, "Evv");
	assert_string_equal(demangled(name), "(as it is)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_lose_parameters_hashes_and_suffixes),
		cmocka_unit_test(names_from_current_clang_are_demangled),
		cmocka_unit_test(ada_names_are_demangled_on_request),
		cmocka_unit_test(d_names_that_double_at_each_level_are_refused),
		cmocka_unit_test(long_names_are_demangled_up_to_the_limit),
		cmocka_unit_test(names_that_double_at_each_level_are_refused),
		cmocka_unit_test(deep_nesting_is_refused),
		cmocka_unit_test(many_templates_and_references_do_not_fill_the_stack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
