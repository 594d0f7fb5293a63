/* What a live view needs of a catalog that goes on growing. The reports' tests cover the rest. */
#include "support/unit.h"

#include "profile/flat.h"

enum {
	FUNCTION_BYTES = 16
};

struct fixture {
	struct catalog *catalog;
	struct catalog_input input;
	struct profile profile;
	struct labels *labels;
};

static const struct log_event event = { .name = "cycles" };
static const struct log_header header = { "host", "6.1", "x86_64", "demo", "auto", 0, &event, 1 };

static int set_up(void **state)
{
	struct fixture *fixture = calloc(1, sizeof(*fixture));

	require(fixture);
	assert_ok(catalog_create(&(struct symbolizer_options){ 0 }, &fixture->catalog));
	assert_ok(labels_create(fixture->catalog, (struct label_options){ 0 }, &fixture->labels));
	fixture->profile = profile_empty(fixture->catalog, PROFILE_THREAD);
	*state = fixture;
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	labels_destroy(fixture->labels);
	profile_release(&fixture->profile);
	catalog_input_release(&fixture->input);
	catalog_destroy(fixture->catalog);
	free(fixture);
	return 0;
}

/* A segment with one sample, whose stack has a letter for each function, from the root. */
static void add_stack(struct fixture *fixture, const char *stack)
{
	struct log_object object = { .path = "/nonexistent/demo", .anchor = "" };
	struct log_thread thread = { 1, 1, "demo", "demo" };
	struct log_sample sample = { .period = 1, .stack = LOG_STACK_WHOLE };
	struct log_frame frames[16];
	struct log_node nodes[16];
	uint32_t depth = 0;

	for (; stack[depth]; depth++) {
		frames[depth] = (struct log_frame){ .offset = stack[depth] * FUNCTION_BYTES };
		nodes[depth] = (struct log_node){ sample.stack, depth };
		sample.stack = LOG_FIRST_NODE + depth;
	}

	struct log_block block = { .header = &header,
				   .starts_segment = true,
				   .objects = { &object, 1 },
				   .threads = { &thread, 1 },
				   .frames = { frames, depth },
				   .nodes = { nodes, depth },
				   .samples = { &sample, 1 } };

	assert_ok(catalog_add_block(fixture->catalog, &fixture->input, &block));
	assert_ok(profile_add(&fixture->profile, fixture->input.samples.items, 1));
}

static void add_name(struct fixture *fixture, const char *letter)
{
	struct log_symbol symbol = { 0, letter[0] * FUNCTION_BYTES, FUNCTION_BYTES, letter };
	struct log_block block = { .header = &header, .symbols = { &symbol, 1 } };

	assert_ok(catalog_add_block(fixture->catalog, &fixture->input, &block));
}

static struct tree *grow_tree(struct fixture *fixture)
{
	struct selection selection = selection_of(fixture->catalog, 0, WEIGH_EVENTS);
	struct tree *tree;

	assert_ok(tree_create(&fixture->profile, &selection, fixture->labels,
			      (struct tree_options){ 0 }, &tree));
	return tree;
}

static const char *name_of(const struct fixture *fixture, uint32_t label)
{
	return labels_get(fixture->labels, label)->name;
}

static const char *first_name(struct fixture *fixture)
{
	AUTO(tree) *tree = grow_tree(fixture);

	return name_of(fixture, tree_node(tree, tree_next(tree, TREE_ROOT))->label);
}

static void repeated_segments_add_no_rows(void **state)
{
	struct fixture *fixture = *state;

	for (int round = 0; round < 100; round++) {
		add_stack(fixture, "mab");
		add_stack(fixture, "mac");
	}
	assert_int_equal(fixture->catalog->nodes.count, LOG_FIRST_NODE + 4);
	assert_int_equal(fixture->catalog->frames.count, 4);
	assert_int_equal(fixture->catalog->threads.count, 1);
	assert_int_equal(fixture->profile.entries.count, 2);
	assert_int_equal(profile_entry(&fixture->profile, 1)->weight.samples, 100);
}

static void late_symbol_renames_its_frame(void **state)
{
	add_stack(*state, "a");
	assert_string_equal(first_name(*state), "demo+0x610");
	add_name(*state, "a");
	assert_string_equal(first_name(*state), "a");
}

static void forgotten_frames_leave_no_names_behind(void **state)
{
	struct fixture *fixture = *state;

	add_stack(fixture, "a");
	add_name(fixture, "a");
	add_name(fixture, "b");
	assert_string_equal(first_name(fixture), "a");
	catalog_forget_stacks(fixture->catalog);
	profile_clear(&fixture->profile);
	add_stack(fixture, "b");
	assert_int_equal(fixture->catalog->frames.count, 1);
	assert_string_equal(first_name(fixture), "b");
}

static void recursive_call_counts_once_in_a_sample(void **state)
{
	struct fixture *fixture = *state;
	SCOPED(neighbors) neighbors = { 0 };

	add_stack(fixture, "ababab");
	add_stack(fixture, "ab");
	add_name(fixture, "a");

	struct selection selection = selection_of(fixture->catalog, 0, WEIGH_EVENTS);

	assert_ok(neighbors_of_profile(&neighbors, &fixture->profile, &selection, fixture->labels,
				       "a"));
	assert_int_equal(neighbors.callers.count, 1);
	assert_int_equal(neighbors.callers.items[0].total.samples, 1);
	assert_int_equal(neighbors.callees.count, 1);
	assert_int_equal(neighbors.callees.items[0].total.samples, 2);
}

static void every_child_is_found_by_its_label(void **state)
{
	static const char *const stacks[] = { "ma", "mb", "mb", "mc", "mcd" };

	for (size_t i = 0; i < COUNT_OF(stacks); i++)
		add_stack(*state, stacks[i]);

	AUTO(tree) *tree = grow_tree(*state);

	assert_int_equal(tree->nodes.count, 6);
	for (uint32_t id = TREE_ROOT + 1; id < tree->nodes.count; id++) {
		const struct tree_node *node = tree_node(tree, id);

		assert_int_equal(tree_child(tree, node->parent, node->label), id);
		assert_int_equal(tree_child(tree, id, node->label), TREE_ROOT);
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(repeated_segments_add_no_rows),
		TEST(late_symbol_renames_its_frame),
		TEST(forgotten_frames_leave_no_names_behind),
		TEST(recursive_call_counts_once_in_a_sample),
		TEST(every_child_is_found_by_its_label),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
