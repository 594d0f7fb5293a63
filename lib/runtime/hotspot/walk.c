#include "runtime/hotspot/walk.h"

/* In an interpreted frame, in bytes from the frame pointer. */
enum {
	SENDER_SP_OFFSET = -1 * STACK_WORD_BYTES,
	METHOD_OFFSET = -3 * STACK_WORD_BYTES,
};

enum {
	BLOB_CACHE_BYTES = 32 << 20
};

struct java_step {
	struct hotspot_vm *vm;
	struct runtime_step *step;
	struct unwinder *unwinder;
	bool is_method;	       /* so that only Java code and the VM's stubs can have called it */
	uint64_t missing_slot; /* a word that was needed, beyond the end of the copy */
};

static bool address_of(const struct java_step *java, struct frame_value value, uint64_t *out)
{
	const struct unwinder *unwinder = java->unwinder;

	if (!register_is_known(&unwinder->registers, value.base) ||
	    (value.base == unwinder->arch->sp && unwinder->is_sp_inexact))
		return false;
	*out = unwinder->registers.values[value.base] + value.offset;
	return true;
}

static bool evaluate_value(struct java_step *java, struct frame_value value, uint64_t *out)
{
	const struct stack_copy *copy = java->unwinder->copy;
	uint64_t address;

	if (!address_of(java, value, &address))
		return false;
	*out = address;
	if (!value.is_loaded)
		return true;
	if (address < unwinder_sp(java->unwinder))
		return false;
	if (stack_read(copy, address, out))
		return true;
	if (address - copy->start - copy->size + STACK_WORD_BYTES < 1 << 20)
		java->missing_slot = address;
	return false;
}

static bool is_deopt_handler(const struct hotspot_blob *blob, uint64_t address)
{
	return blob->is_nmethod &&
	       (address == blob->deopt_handlers[0] || address == blob->deopt_handlers[1]);
}

static struct error *can_be_caller(struct java_step *java, const struct code_position *caller,
				   bool *can)
{
	struct hotspot_vm *vm = java->vm;
	const struct hotspot_site *site;
	struct hotspot_blob *blob;

	if (!hotspot_heap_at(&vm->blobs, caller->address)) {
		*can = !java->is_method && caller->site.kind == CODE_FILE;
		return NULL;
	}
	TRY(hotspot_site_at(vm, caller->address, true, &blob, &site));
	*can = site && (site->kind == SITE_INTERPRETED || site->has_scope ||
			is_deopt_handler(blob, caller->address) ||
			(site->follows_call && (!java->is_method || !blob->pcs.left)));
	return NULL;
}

static struct error *try_exit(struct java_step *java, const struct frame_exit *exit)
{
	struct hotspot_vm *vm = java->vm;
	struct unwinder *unwinder = java->unwinder;
	uint64_t own_sp = unwinder_sp(unwinder);
	uint64_t address, sp, fp, slot = 0;
	bool is_caller;

	if (!evaluate_value(java, exit->return_address, &address))
		return NULL;

	struct code_position caller = step_locate_return(unwinder, address);
	bool has_sp = evaluate_value(java, exit->sp, &sp);
	bool has_fp = evaluate_value(java, exit->fp, &fp);

	/*
	 * Every frame that made a call has taken some stack, so a walk cannot go round in circles.
	 */
	if (unwinder->position.is_return ? !has_sp || sp <= own_sp : has_sp && sp < own_sp)
		return NULL;
	TRY(can_be_caller(java, &caller, &is_caller));
	if (!is_caller) {
		/*
		 * The outer frames of a virtual thread stay in the Java heap until they are needed.
		 */
		if (vm->return_barrier &&
		    address == memory_u64(&vm->process->memory, vm->return_barrier))
			java->step->result = STEP_CUT;
		return NULL;
	}
	if (exit->return_address.is_loaded)
		address_of(java, exit->return_address, &slot);
	/* Generated code saves no register for its caller but this one. */
	unwinder->registers.known = 0;
	step_enter_caller(unwinder, &caller, slot, has_sp ? sp : own_sp);
	if (has_fp)
		register_set(&unwinder->registers, unwinder->arch->fp, fp);
	unwinder->is_sp_inexact = !has_sp;
	java->step->result = STEP_TAKEN;
	return NULL;
}

static struct error *leave_frame(struct java_step *java, const struct frame_exit *exits,
				 size_t count)
{
	for (size_t i = 0; i < count && java->step->result == STEP_FAILED && !java->missing_slot;
	     i++)
		TRY(try_exit(java, &exits[i]));
	return NULL;
}

static struct error *name_frame(struct java_step *java, const char *name)
{
	struct runtime_process *process = java->vm->process;
	struct managed_place place = { 0 };

	TRY(name ? runtime_function(process, name, "", &place.function)
		 : runtime_unnamed_function(process, &place.function));
	return runtime_replace_frame(java->step, &place, 1);
}

static struct error *name_method_frame(struct java_step *java, const struct hotspot_method *method,
				       uint32_t bytecode_index)
{
	struct managed_place place =
		hotspot_method_place(&java->vm->methods, method, bytecode_index);

	return runtime_replace_frame(java->step, &place, 1);
}

static struct error *step_interpreted(struct java_step *java)
{
	const struct hotspot_machine *machine = java->vm->layout.machine;
	const struct registers *registers = &java->unwinder->registers;
	struct frame_exit exit = frame_exit_by_record(machine->arch);
	struct frame_value method_slot = { machine->arch->fp, true, METHOD_OFFSET };
	struct frame_value bytecode_slot = { machine->arch->fp, true,
					     machine->bytecode_slot * STACK_WORD_BYTES };
	enum method_finding finding = METHOD_ABSENT;
	const struct hotspot_method *method;
	uint64_t address, bytecode;

	/* A frame is believed if its bytecode pointer is within its method. */
	if (evaluate_value(java, method_slot, &address) &&
	    evaluate_value(java, bytecode_slot, &bytecode))
		TRY(hotspot_method_find(&java->vm->methods, address, bytecode, &finding, &method));
	if (finding == METHOD_ABSENT && java->missing_slot)
		return runtime_replace_frame(java->step, NULL, 0);
	if (finding != METHOD_FOUND) {
		TRY(name_frame(java, NULL));
	} else {
		/* The slot is brought up to date only at calls. */
		if (register_is_known(registers, machine->bytecode_register) &&
		    hotspot_method_holds(method, registers->values[machine->bytecode_register]))
			bytecode = registers->values[machine->bytecode_register];
		TRY(name_method_frame(java, method, bytecode - method->bytecodes));
	}
	/* An interpreted method extends its caller's frame, and keeps the old stack pointer. */
	exit.sp = (struct frame_value){ machine->arch->fp, true, SENDER_SP_OFFSET };
	return leave_frame(java, &exit, finding != METHOD_ABSENT);
}

static struct error *name_entry(struct java_step *java, const struct hotspot_site *site)
{
	enum method_finding finding = METHOD_ABSENT;
	const struct hotspot_method *method;
	uint64_t address;

	if (evaluate_value(java, site->method, &address))
		TRY(hotspot_method_find(&java->vm->methods, address, ANY_BYTECODE, &finding,
					&method));
	return finding == METHOD_FOUND ? name_method_frame(java, method, 0)
				       : name_frame(java, "Interpreter");
}

/* To deoptimise a frame, the VM replaces its return address, and keeps the old one in the frame. */
static struct error *find_site(struct java_step *java, struct hotspot_blob **blob,
			       const struct hotspot_site **site)
{
	const struct code_position *position = &java->unwinder->position;
	uint64_t original;

	TRY(hotspot_site_at(java->vm, position->address, position->is_return, blob, site));
	if (!*site || !is_deopt_handler(*blob, position->address))
		return NULL;

	struct frame_value slot = { java->unwinder->arch->sp, true, (*blob)->original_pc_offset };

	if (!evaluate_value(java, slot, &original) || original <= (*blob)->code.start ||
	    original > (*blob)->code.end)
		return NULL;
	return hotspot_site_at(java->vm, original, true, blob, site);
}

static struct error *step_generated(struct java_step *java)
{
	const struct hotspot_site *found;
	struct hotspot_blob *blob;

	TRY(find_site(java, &blob, &found));
	if (!found)
		return name_frame(java, NULL);

	/* Looking for the caller moves the sites. */
	struct hotspot_site site = *found;

	java->is_method = site.kind != SITE_STUB;
	if (site.kind == SITE_INTERPRETED)
		return step_interpreted(java);
	if (site.kind == SITE_INTERPRETER_ENTRY)
		TRY(name_entry(java, &site));
	else
		TRY(runtime_replace_frame(java->step, blob->places.items + site.first_place,
					  site.place_count));
	return leave_frame(java, site.exits, site.exit_count);
}

struct error *hotspot_walk_step(struct hotspot_vm *vm, struct runtime_step *step)
{
	struct java_step java = { vm, step, step->unwinder };

	/* Also for the collector's own samples, so that what it frees is soon known. */
	if (step->is_first && vm->blobs.heap_count)
		hotspot_epochs_enclose(&vm->epochs, vm->process->context->time_ns);
	if (!hotspot_heap_at(&vm->blobs, step->unwinder->position.address))
		return NULL;
	if (vm->blobs.size_bytes > BLOB_CACHE_BYTES)
		hotspot_blobs_release(&vm->blobs);
	step->result = STEP_FAILED;
	TRY(step_generated(&java));
	if (step->result != STEP_TAKEN && java.missing_slot) {
		step->result = STEP_CUT;
		step->unwinder->missing_slot = java.missing_slot;
	}
	return NULL;
}
