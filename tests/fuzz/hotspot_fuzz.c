/*
 * The input: a byte for the architecture, the values of struct hotspot_fields, the addresses of the
 * VM's two counters and of its list of stubs, the registers, the stack, and then pieces of memory,
 * each an address and bytes. The stack and the bytes have their size before them. The stack is
 * walked three times, the last with only half of the pieces left.
 */
#include "../unwind/made_up_code.h"
#include "base/clock.h"
#include "runtime/hotspot/walk.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

struct exported_row {
	const char *type, *name;
	uint64_t value;
	char type_text[48], name_text[48];
};

struct hotspot_fuzz_hook {
	struct step_hook hook;
	struct hotspot_vm *vm;
};

#define ROW(member, type, name, major) { type, name },
static const struct exported_row field_names[] = { HOTSPOT_FIELDS(ROW) };

/* The VM's two tables, which the process seems to have at the same address as we do. */
static struct exported_row exported[2][COUNT_OF(field_names) + 1];

static size_t read_memory(struct target_memory *memory, uint64_t address, void *bytes, size_t size)
{
	struct cursor table = cursor_over(exported, sizeof(exported));
	size_t longest = 0;

	if (cursor_bytes(&table, address - (uintptr_t)exported))
		memcpy(bytes, table.at, longest = MIN(size, table.left));
	for (struct cursor in = *(const struct cursor *)memory->source;
	     in.left && longest < size;) {
		uint64_t start = cursor_u64(&in);
		struct cursor piece = cursor_part(&in, cursor_u16(&in));

		if (cursor_bytes(&piece, address - start) && MIN(size, piece.left) > longest)
			memcpy(bytes, piece.at, longest = MIN(size, piece.left));
	}
	return longest;
}

static struct hotspot_tables export_fields(struct cursor *in)
{
	size_t counts[2] = { 0 };

	for (size_t i = 0; i < COUNT_OF(field_names); i++) {
		bool is_type = !field_names[i].name;
		struct exported_row *row = &exported[is_type][counts[is_type]++];

		snprintf(row->type_text, sizeof(row->type_text), "%s", field_names[i].type);
		snprintf(row->name_text, sizeof(row->name_text), "%s", field_names[i].name ?: "");
		row->type = row->type_text;
		row->name = row->name_text;
		row->value = cursor_u64(in);
	}
	return (struct hotspot_tables){
		.fields = (uintptr_t)exported[0],
		.types = (uintptr_t)exported[1],
		.field_bytes = sizeof(struct exported_row),
		.type_bytes = sizeof(struct exported_row),
		.field_name = offsetof(struct exported_row, name),
		.offset = offsetof(struct exported_row, value),
		.address = offsetof(struct exported_row, value),
		.type_size = offsetof(struct exported_row, value),
	};
}

static enum step_result take_step(struct step_hook *hook, struct unwinder *unwinder,
				  struct stack *stack)
{
	struct runtime_step step = { unwinder, stack, stack->count == 1, STEP_DECLINED };

	error_destroy(hotspot_walk_step(((struct hotspot_fuzz_hook *)hook)->vm, &step));
	return step.result;
}

static void walk_stack(struct hotspot_vm *vm, const struct registers *registers, struct cursor in)
{
	const struct arch *arch = vm->process->context->arch;
	struct stack_copy copy = { registers->values[arch->sp], in.at, in.left };
	struct hotspot_fuzz_hook hook = { { take_step }, vm };
	struct made_up_code code = { .start = 1 << 16, .end = UINT64_MAX, .kind = CODE_GENERATED };
	AUTO_ARRAY struct stack stack = { 0 };
	AUTO(code_facts) *facts = NULL;

	if (!error_absent(code_facts_create(&facts)))
		return;
	code.source =
		(struct code_source){ arch,  made_up_locate,	made_up_read, made_up_find_function,
				      facts, .hook = &hook.hook };
	vm->process->context->time_ns = clock_perf_ns();
	error_destroy(unwind(&code.source, registers, &copy, &stack));
	error_destroy(code.source.error);
	if (!stack.count || stack.count > LOG_DEEPEST_STACK)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct cursor in = cursor_over(bytes, size);
	struct runtime_context context = { cursor_u8(&in) & 1 ? &arch_arm64 : &arch_x86_64 };
	struct runtime_process process = { &(struct runtime){ "java" }, &context,
					   .memory = { read_memory, &in } };
	struct hotspot_vm vm = { &process, export_fields(&in) };
	struct registers registers = { .known = UINT32_MAX };
	struct objects *objects = NULL;

	vm.methods = (struct hotspot_methods){ &process, &vm.epochs };
	vm.epochs = (struct hotspot_epochs){ &process.memory, &vm.layout };
	vm.stubs = (struct hotspot_stubs){ &process.memory, &vm.layout };
	vm.epochs.code_address = cursor_u64(&in);
	vm.epochs.compilation_address = cursor_u64(&in);
	vm.stubs.list_address = cursor_u64(&in);
	registers.pc = cursor_u64(&in);
	for (size_t i = 0; i < UNWIND_REGISTERS; i++)
		registers.values[i] = cursor_u64(&in);

	struct cursor stack = cursor_part(&in, cursor_u16(&in));

	hotspot_layout_read(&process.memory, context.arch, &vm.tables, &vm.layout);
	if (vm.layout.release && error_absent(objects_create(NULL, &objects)) &&
	    error_absent(managed_functions_create(objects, &context.functions))) {
		vm.call_stub_return = memory_u64(&process.memory, vm.layout.at.call_stub_return);
		hotspot_epochs_start(&vm.epochs, false);
		hotspot_blobs_start(&vm.blobs, &vm.epochs);
		walk_stack(&vm, &registers, stack);
		walk_stack(&vm, &registers, stack);
		in.left /= 2;
		walk_stack(&vm, &registers, stack);
	}
	hotspot_blobs_release(&vm.blobs);
	hotspot_methods_release(&vm.methods);
	hotspot_stubs_release(&vm.stubs);
	managed_functions_destroy(context.functions);
	objects_destroy(objects);
	return 0;
}
