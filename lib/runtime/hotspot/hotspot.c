/* HotSpot, the Java VM of OpenJDK. pmcprof-languages(7) says what users can expect. */
#include "runtime/hotspot/hotspot.h"

#include "runtime/hotspot/walk.h"

/* A symbol that is not exported. JDKs keep their symbol tables, for the VM's crash reports. */
static uint64_t internal_symbol(const struct runtime_process *process, const char *name)
{
	struct elf_file *file = object_file(process->object);
	uint64_t value = file ? elf_symbol_value(file, name) : 0;

	return value ? value + process->load_bias : 0;
}

static struct error *attach(struct runtime_process *process)
{
	struct hotspot_tables tables = hotspot_tables_find(process);
	struct hotspot_layout layout;
	struct hotspot_vm *vm;

	if (process->memory.is_denied)
		return runtime_refuse_unreadable(process);
	hotspot_layout_read(&process->memory, process->context->arch, &tables, &layout);
	if (!layout.at.call_stub_return)
		return NULL;
	TRY_ALLOC(process->state = vm = malloc(sizeof(*vm)));
	*vm = (struct hotspot_vm){ process, tables, layout };
	return NULL;
}

static void detach(struct runtime_process *process)
{
	struct hotspot_vm *vm = process->state;

	hotspot_blobs_release(&vm->blobs);
	hotspot_methods_release(&vm->methods);
	hotspot_stubs_release(&vm->stubs);
	free(vm);
}

/* The call stub is among the first code that the VM generates, and all Java code runs under it. */
static struct error *start_if_ready(struct hotspot_vm *vm)
{
	struct runtime_process *process = vm->process;
	struct target_memory *memory = &process->memory;
	char version[sizeof(vm->layout.version) + sizeof("HotSpot ")];

	vm->call_stub_return = memory_u64(memory, vm->layout.at.call_stub_return);
	if (!vm->call_stub_return)
		return NULL;
	vm->tables = hotspot_tables_find(process);
	hotspot_layout_read(memory, process->context->arch, &vm->tables, &vm->layout);
	if (!vm->layout.release) {
		snprintf(version, sizeof(version), "HotSpot %s", vm->layout.version);
		/* With no version at all, the process has just exited. */
		return memory_u64(memory, vm->tables.fields) ? runtime_refuse(process, version)
							     : NULL;
	}
	vm->epochs = (struct hotspot_epochs){
		memory,
		&vm->layout,
		internal_symbol(process, vm->layout.release->code_epoch),
		internal_symbol(process, "_ZN13CompileBroker15_compilation_idE"),
	};
	if (!vm->epochs.compilation_address)
		vm->epochs.code_address = 0;
	hotspot_epochs_start(&vm->epochs, process->started_ns != 0);
	hotspot_blobs_start(&vm->blobs, &vm->epochs);
	vm->methods = (struct hotspot_methods){ process, &vm->epochs };
	vm->stubs = (struct hotspot_stubs){ memory, &vm->layout,
					    internal_symbol(process, "_ZN12StubCodeDesc5_listE") };
	vm->return_barrier = internal_symbol(process, "_ZN12StubRoutines19_cont_returnBarrierE");
	if (vm->epochs.code_address)
		return NULL;
	return runtime_notice(process,
			      "libjvm.so is stripped, so code that is freed just after its first "
			      "sample may get its successor's name; use an unstripped JDK");
}

static struct error *step(struct runtime_process *process, struct runtime_step *step)
{
	struct hotspot_vm *vm = process->state;

	if (!vm->call_stub_return && step->is_first)
		TRY(start_if_ready(vm));
	return hotspot_walk_step(vm, step);
}

const struct runtime runtime_hotspot = {
	.name = "java",
	.marker = "gHotSpotVMStructs",
	.folding = LOG_FOLD_BETWEEN,
	.attach = attach,
	.detach = detach,
	.step = step,
};
