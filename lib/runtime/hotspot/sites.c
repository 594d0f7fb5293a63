#include "runtime/hotspot/sites.h"

#include "runtime/hotspot/scopes.h"

enum {
	CODE_PIECE_BYTES = 512,
	PROLOGUE_INSNS = 128,
	OSR_PROLOGUE_BYTES = 64,
	LOOKAHEAD_INSNS = 24,
	MOST_PUSHED_BYTES = 1 << 20,
	STUB_INSNS = 2048,
	MOST_ADAPTER_ENTRIES = 8,
};

/* The instructions of one blob: an nmethod's from its copy, and a stub's from the process. */
struct blob_reader {
	struct code_source source; /* first, so that its callback can find the reader */
	struct hotspot_vm *vm;
	struct hotspot_blob *blob;
	uint64_t piece_address;
	size_t piece_size;
	uint8_t piece[CODE_PIECE_BYTES + LONGEST_INSN_BYTES];
};

static struct cursor read_blob_code(struct code_source *source, uint64_t address)
{
	struct blob_reader *reader = (struct blob_reader *)source;
	struct target_memory *memory = &reader->vm->process->memory;
	struct cursor code = reader->blob->instructions;
	uint64_t start = reader->blob->code.start;

	if (!reader->blob->is_nmethod) {
		start = address - address % CODE_PIECE_BYTES;
		if (start != reader->piece_address)
			reader->piece_size =
				memory->read(memory, start, reader->piece, sizeof(reader->piece));
		reader->piece_address = start;
		code = cursor_over(reader->piece, reader->piece_size);
	}
	cursor_bytes(&code, address - start);
	return code;
}

static void add_exit(struct hotspot_site *site, struct frame_exit exit)
{
	if (site->exit_count < MOST_SITE_EXITS)
		site->exits[site->exit_count++] = exit;
}

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

/*
 * The frame has its usual size wherever the method has a scope. In between, the code may have
 * pushed some words for a stub, or popped the frame, so see what it does to the stack next.
 */
static void find_body_exits(const struct hotspot_layout *layout, const struct hotspot_blob *blob,
			    const struct exit_search *search, struct hotspot_site *site)
{
	const struct arch *arch = search->code->arch;
	uint64_t address = search->address;
	struct emulator emulator;
	const struct formula *sp = &emulator.registers[arch->sp];
	bool is_settled = search->is_return && hotspot_has_scope(layout, blob, address);
	int32_t pushed_bytes = 0;
	struct insn insn;

	emulator_start(&emulator, UINT32_MAX);
	for (size_t i = 0, limit = LOOKAHEAD_INSNS; i < MIN(limit, STUB_INSNS) && !is_settled;
	     i++) {
		if (!code_decode(search->code, address, &insn))
			break;
		address = insn.flow == INSN_JUMP ? insn.target : insn_end(&insn);
		if (insn.flow == INSN_RETURN) {
			add_exit(site, frame_exit_at_return(arch, &emulator));
			return;
		}
		if (insn_ends_block(&insn) &&
		    (insn.target < blob->code.start || insn.target >= blob->code.end)) {
			if (insn.target || pushed_bytes >= blob->frame_bytes / 2)
				add_exit(site, frame_exit_at_return(arch, &emulator));
			/* Or the jump is to a stub that works in this frame. */
			pushed_bytes = 0;
			break;
		}
		emulator_run(&emulator, arch, &insn);
		if (formula_is_near(*sp, formula_of_register(arch->sp)) &&
		    sp->offset > pushed_bytes && sp->offset < MOST_PUSHED_BYTES) {
			pushed_bytes = sp->offset;
			limit = i + LOOKAHEAD_INSNS;
		}
		is_settled = insn.flow == INSN_CALL && hotspot_has_scope(layout, blob, address);
	}
	add_exit(site, frame_exit_by_size(arch, blob->frame_bytes + pushed_bytes));
}

static void find_compiled_exits(const struct hotspot_layout *layout,
				const struct hotspot_blob *blob, struct exit_search *search,
				struct hotspot_site *site)
{
	const struct arch *arch = search->code->arch;
	uint64_t address = search->address;
	bool is_in_prologue = blob->is_osr ? address - blob->entry < OSR_PROLOGUE_BYTES
					   : address < blob->frame_complete;
	struct frame_exit exit;

	search->most_insns = PROLOGUE_INSNS;
	if (search->is_return && !blob->pcs.left) {
		/* A native wrapper has a frame record too, and may move its stack pointer. */
		add_exit(site, frame_exit_by_size(arch, blob->frame_bytes));
		add_exit(site, frame_exit_by_record(arch));
	} else if (address == blob->entry || (!blob->is_osr && address < blob->entry) ||
		   blob->frame_bytes < 2 * STACK_WORD_BYTES) {
		/* The check of the receiver's class, or a method handle's jump to its target. */
		add_exit(site, frame_exit_at_entry(arch));
	} else if (is_in_prologue && frame_exit_from_entry(search, blob->entry, NULL, &exit)) {
		add_exit(site, exit);
	} else if (is_in_prologue && !blob->is_osr) {
		/* The VM has overwritten the entry, so that the method is not called again. */
		search->most_insns = STUB_INSNS;
		if (frame_exit_from_return(search, &exit))
			add_exit(site, exit);
	} else {
		find_body_exits(layout, blob, search, site);
	}
}

/* The blob holds the adapters for both directions, and each follows a jump of another. */
static bool find_adapter_exit(const struct hotspot_blob *blob, const struct exit_search *search,
			      struct frame_exit *out)
{
	uint64_t at = blob->code.start;
	struct insn insn;

	for (size_t i = 0; i < MOST_ADAPTER_ENTRIES && at <= search->address; i++) {
		if (frame_exit_from_entry(search, at, NULL, out))
			return true;
		for (size_t insns = 0;; insns++) {
			if (insns == STUB_INSNS || !code_decode(search->code, at, &insn))
				return false;
			at = insn_end(&insn);
			if (insn_ends_block(&insn))
				break;
		}
	}
	return false;
}

/* `entry` is that of the routine that holds the address, or 0. */
static void find_stub_exits(const struct hotspot_vm *vm, const struct hotspot_blob *blob,
			    uint64_t entry, struct exit_search *search, struct hotspot_site *site)
{
	const struct arch *arch = search->code->arch;
	struct frame_exit exit;

	search->most_insns = STUB_INSNS;
	search->passes_calls = true;
	if (search->address == vm->call_stub_return) {
		add_exit(site, frame_exit_by_record(arch));
	} else if (starts_with(blob->name, "vtable chunks") ||
		   starts_with(blob->name, "InlineCacheBuffer") ||
		   starts_with(blob->name, "MethodHandles")) {
		add_exit(site, frame_exit_at_entry(arch));
	} else if (starts_with(blob->name, "I2C/C2I")) {
		if (find_adapter_exit(blob, search, &exit))
			add_exit(site, exit);
	} else {
		if (search->is_return && blob->frame_bytes >= 2 * STACK_WORD_BYTES)
			add_exit(site, frame_exit_by_size(arch, blob->frame_bytes));
		else if (frame_exit_from_return(search, &exit))
			add_exit(site, exit);
		if (frame_exit_from_entry(search, entry ?: blob->code.start, NULL, &exit))
			add_exit(site, exit);
	}
}

static struct error *describe_stub(struct hotspot_vm *vm, struct hotspot_blob *blob,
				   struct exit_search *search, struct hotspot_site *site)
{
	struct managed_place place = { 0 };
	struct hotspot_routine routine;
	char name[LONGEST_BLOB_NAME];

	TRY(hotspot_stub_at(&vm->stubs, search->address - search->is_return, &routine));
	find_stub_exits(vm, blob, routine.start, search, site);
	if (search->address == vm->call_stub_return)
		strcpy(name, "call_stub");
	else if (!routine.start ||
		 !memory_string(&vm->process->memory, routine.name, name, sizeof(name)))
		memcpy(name, blob->name, sizeof(name));
	if (name[0])
		TRY(runtime_function(vm->process, name, "", &place.function));
	else
		TRY(runtime_unnamed_function(vm->process, &place.function));
	site->kind = SITE_STUB;
	site->first_place = blob->places.count;
	site->place_count = 1;
	return ARRAY_PUSH(&blob->places, place);
}

static struct error *describe_interpreter(struct hotspot_vm *vm, struct exit_search *search,
					  struct hotspot_site *site)
{
	const struct hotspot_machine *machine = vm->layout.machine;
	struct entry_registers given = { machine->sender_sp_register, machine->method_register };
	struct hotspot_routine entry = { 0 };
	struct frame_exit exit;

	site->kind = SITE_INTERPRETED;
	search->most_insns = 2 * PROLOGUE_INSNS;
	if (!search->is_return)
		TRY(hotspot_entry_at(&vm->stubs, search->address, &entry));
	if (entry.start && frame_exit_from_entry(search, entry.start, &given, &exit)) {
		site->kind = SITE_INTERPRETER_ENTRY;
		site->method = given.method_now;
		add_exit(site, exit);
	}
	return NULL;
}

static struct error *describe_site(struct hotspot_vm *vm, struct hotspot_blob *blob,
				   uint64_t address, bool is_return, struct hotspot_site *site)
{
	const struct arch *arch = vm->layout.machine->arch;
	struct blob_reader reader = { { arch, .read = read_blob_code }, vm, blob };
	struct exit_search search = { &reader.source, address, is_return };
	struct code_window window;
	uint64_t target;

	*site = (struct hotspot_site){ site->key, SITE_COMPILED, .is_described = true };
	if (strcmp(blob->name, "Interpreter") == 0)
		return describe_interpreter(vm, &search, site);
	site->follows_call = is_return && code_read_window(&reader.source, address, &window) &&
			     arch->follows_call(&window, &target);
	if (!blob->is_nmethod)
		return describe_stub(vm, blob, &search, site);
	find_compiled_exits(&vm->layout, blob, &search, site);
	return hotspot_scopes_describe(&vm->methods, &reader.source, blob, address, is_return,
				       site);
}

struct error *hotspot_site_at(struct hotspot_vm *vm, uint64_t address, bool is_return,
			      struct hotspot_blob **blob, const struct hotspot_site **out)
{
	struct hotspot_site *site;
	bool is_new;

	*out = NULL;
	TRY(hotspot_blob_at(&vm->blobs, address - is_return, blob));
	if (!*blob)
		return NULL;
	TRY(TABLE_INTERN(&(*blob)->sites, (uint32_t)(address - (*blob)->address) << 1 | is_return,
			 &site, &is_new));
	if (!site->is_described) {
		TRY(describe_site(vm, *blob, address, is_return, site));
		vm->blobs.size_bytes +=
			sizeof(*site) + site->place_count * sizeof(struct managed_place);
	}
	*out = site;
	return NULL;
}
