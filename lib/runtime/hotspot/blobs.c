#include "runtime/hotspot/blobs.h"

enum {
	LARGEST_BLOB_HEADER_BYTES = 512,
	LARGEST_NMETHOD_PART_BYTES = 4 << 20,
	LARGEST_JAVA_FRAME_WORDS = 1 << 17,
	FREE_SEGMENT = 0xff,
	MOST_SEGMENT_HOPS = 1024,
	NO_OSR_BCI = -1,
};

struct blob_header {
	uint8_t bytes[LARGEST_BLOB_HEADER_BYTES]; /* the heap's block, and then the blob */
	struct cursor blob;
	struct blob_identity identity;
	bool is_nmethod;
};

/* Where the parts of an nmethod are in the process. */
struct nmethod_parts {
	struct code_extent instructions, pcs, scopes, metadata;
};

static void hotspot_blob_destroy(struct hotspot_blob *blob)
{
	TABLE_RELEASE(&blob->sites);
	free(blob->places.items);
	free(blob->copies);
	free(blob);
}
DEFINE_AUTO(hotspot_blob)

void hotspot_blobs_start(struct hotspot_blobs *blobs, const struct hotspot_epochs *epochs)
{
	const struct hotspot_fields *at = &epochs->layout->at;
	struct target_memory *memory = epochs->memory;
	uint64_t array = memory_u64(memory, at->heaps);
	uint64_t items = memory_u64(memory, array + at->array_data);
	uint32_t count = memory_u32(memory, array + at->array_length);

	*blobs = (struct hotspot_blobs){ epochs, .heap_count = MIN(count, MOST_CODE_HEAPS) };
	for (size_t i = 0; i < blobs->heap_count; i++) {
		uint64_t heap = memory_u64(memory, items + i * sizeof(uint64_t));

		blobs->heaps[i] = (struct code_heap){
			memory_u64(memory, heap + at->heap_memory + at->space_low),
			memory_u64(memory, heap + at->heap_memory + at->space_high),
			memory_u64(memory, heap + at->heap_segment_map + at->space_low),
			memory_u32(memory, heap + at->heap_segment_bits) % 32,
		};
	}
}

void hotspot_blobs_release(struct hotspot_blobs *blobs)
{
	ARRAY_EACH(listed, &blobs->known)
		hotspot_blob_destroy(listed->blob);
	free(blobs->known.items);
	memset(&blobs->known, 0, sizeof(blobs->known));
	blobs->size_bytes = 0;
}

const struct code_heap *hotspot_heap_at(const struct hotspot_blobs *blobs, uint64_t address)
{
	for (size_t i = 0; i < blobs->heap_count; i++)
		if (address >= blobs->heaps[i].low && address < blobs->heaps[i].high)
			return &blobs->heaps[i];
	return NULL;
}

/* The map has a byte for each segment, which says how far to go back towards its block's start. */
static uint64_t find_block(struct target_memory *memory, const struct code_heap *heap,
			   uint64_t address)
{
	uint64_t segment = (address - heap->low) >> heap->segment_bits;
	uint8_t hop;

	for (size_t hops = 0; hops < MOST_SEGMENT_HOPS; hops++, segment -= hop) {
		if (!memory_read(memory, heap->segment_map + segment, &hop, 1) ||
		    hop == FREE_SEGMENT || hop > segment)
			break;
		if (!hop)
			return heap->low + (segment << heap->segment_bits);
	}
	return 0;
}

/* False if the block is free. */
static bool read_blob_header(const struct hotspot_epochs *epochs, uint64_t address,
			     struct blob_header *out)
{
	const struct hotspot_layout *layout = epochs->layout;
	const struct hotspot_fields *at = &layout->at;
	uint64_t wanted = MIN(at->block_bytes + at->nmethod_bytes, sizeof(out->bytes));
	/* A small blob may end with the memory that the heap has committed. */
	size_t size =
		epochs->memory->read(epochs->memory, address - at->block_bytes, out->bytes, wanted);
	struct cursor block = cursor_over(out->bytes, size);

	out->blob = block;
	cursor_bytes(&out->blob, at->block_bytes);
	out->is_nmethod = hotspot_field(out->blob, at->blob_header_size,
					layout->release->short_field_bytes) == at->nmethod_bytes;
	out->identity = (struct blob_identity){
		hotspot_field(out->blob, at->blob_name, 8),
		hotspot_field(out->blob, at->blob_size, 4),
		out->is_nmethod ? hotspot_field(out->blob, at->compile_id, 4) : 0,
	};
	return hotspot_field(block, at->block_used, 1);
}

static bool is_still_there(const struct hotspot_epochs *epochs, const struct hotspot_blob *blob)
{
	struct blob_header header;

	return read_blob_header(epochs, blob->address, &header) &&
	       memcmp(&header.identity, &blob->identity, sizeof(header.identity)) == 0;
}

static struct nmethod_parts read_inline_parts(const struct hotspot_fields *at, struct cursor header,
					      struct hotspot_blob *blob)
{
	uint64_t scopes = hotspot_field(header, at->scopes_begin, 8);
	uint64_t pcs = blob->address + hotspot_field(header, at->pcs_offset, 4);

	blob->method = hotspot_field(header, at->compiled_method, 8);
	blob->entry = hotspot_field(header, at->verified_entry, 8);
	blob->deopt_handlers[0] = hotspot_field(header, at->deopt_handler, 8);
	blob->deopt_handlers[1] = hotspot_field(header, at->deopt_mh_handler, 8);
	return (struct nmethod_parts){
		blob->code,
		{ pcs, blob->address + hotspot_field(header, at->dependencies_offset, 4) },
		{ scopes, pcs },
		{ blob->address + hotspot_field(header, at->metadata_offset, 4), scopes },
	};
}

static struct nmethod_parts read_outside_parts(const struct hotspot_fields *at,
					       struct cursor header, struct hotspot_blob *blob)
{
	uint64_t fixed = hotspot_field(header, at->immutable_data, 8);
	uint64_t changing = hotspot_field(header, at->blob_mutable_data, 8);
	uint64_t scopes = fixed + hotspot_field(header, at->scopes_offset, 4);

	blob->method = hotspot_field(header, at->nmethod_method, 8);
	blob->entry = blob->code.start + hotspot_field(header, at->verified_entry_offset, 2);
	blob->deopt_handlers[0] =
		blob->address + hotspot_field(header, at->deopt_handler_offset, 4);
	blob->deopt_handlers[1] =
		blob->address + hotspot_field(header, at->deopt_mh_handler_offset, 4);
	return (struct nmethod_parts){
		blob->code,
		{ fixed + hotspot_field(header, at->pcs_offset, 4), scopes },
		{ scopes, fixed + hotspot_field(header, at->immutable_size, 4) },
		{ changing + hotspot_field(header, at->blob_relocation_size, 4),
		  changing + hotspot_field(header, at->blob_mutable_size, 4) },
	};
}

static struct error *copy_parts(struct hotspot_blobs *blobs, const struct nmethod_parts *parts,
				struct hotspot_blob *blob, bool *is_read)
{
	const struct code_extent from[] = { parts->instructions, parts->pcs, parts->scopes,
					    parts->metadata };
	struct cursor *to[] = { &blob->instructions, &blob->pcs, &blob->scopes, &blob->metadata };
	size_t total = 0;

	*is_read = false;
	for (size_t i = 0; i < COUNT_OF(from); i++) {
		if (from[i].end - from[i].start > LARGEST_NMETHOD_PART_BYTES)
			return NULL;
		total += from[i].end - from[i].start;
	}
	TRY_ALLOC(blob->copies = malloc(total + 1));
	blobs->size_bytes += total;

	uint8_t *at = blob->copies;

	for (size_t i = 0; i < COUNT_OF(from); at += to[i++]->left) {
		*to[i] = cursor_over(at, from[i].end - from[i].start);
		if (to[i]->left &&
		    !memory_read(blobs->epochs->memory, from[i].start, at, to[i]->left))
			return NULL;
	}
	*is_read = true;
	return NULL;
}

static struct error *read_nmethod(struct hotspot_blobs *blobs, struct cursor header,
				  struct hotspot_blob *blob, bool *is_read)
{
	const struct hotspot_release *release = blobs->epochs->layout->release;
	const struct hotspot_fields *at = &blobs->epochs->layout->at;
	struct nmethod_parts parts = release->has_data_outside_blobs
					     ? read_outside_parts(at, header, blob)
					     : read_inline_parts(at, header, blob);

	blob->frame_complete = blob->code.start + hotspot_field(header, at->blob_frame_complete,
								release->short_field_bytes);
	blob->original_pc_offset = (int32_t)hotspot_field(header, at->original_pc_offset, 4);
	blob->is_osr = (int32_t)hotspot_field(header, at->entry_bci, 4) != NO_OSR_BCI;
	if (blob->is_osr)
		blob->entry = hotspot_field(header, at->osr_entry, 8);
	return copy_parts(blobs, &parts, blob, is_read);
}

/* The blob that is at an address now, or NULL. */
static struct error *read_blob(struct hotspot_blobs *blobs, uint64_t address,
			       struct hotspot_blob **out)
{
	const struct hotspot_epochs *epochs = blobs->epochs;
	const struct hotspot_fields *at = &epochs->layout->at;
	const struct code_heap *heap = hotspot_heap_at(blobs, address);
	uint64_t block = heap ? find_block(epochs->memory, heap, address) : 0;
	uint64_t start = block + at->block_bytes;
	AUTO(hotspot_blob) *blob = NULL;
	struct blob_header header;
	bool is_read = true;

	if (!block || !read_blob_header(epochs, start, &header))
		return NULL;

	uint64_t frame_words = hotspot_field(header.blob, at->blob_frame_words, 4);
	struct code_extent code = {
		epochs->layout->release->has_data_outside_blobs
			? start + hotspot_field(header.blob, at->blob_code_offset, 4)
			: hotspot_field(header.blob, at->blob_code_begin, 8),
		start + hotspot_field(header.blob, at->blob_data_offset, 4),
	};

	if (code.start < start || address < code.start || address >= code.end ||
	    code.end - start > header.identity.size || header.identity.size > INT32_MAX)
		return NULL;
	TRY_ALLOC(blob = malloc(sizeof(*blob)));
	*blob = (struct hotspot_blob){ header.identity, start, code,
				       .is_nmethod = header.is_nmethod };
	blobs->size_bytes += sizeof(*blob);
	if (frame_words <= LARGEST_JAVA_FRAME_WORDS)
		blob->frame_bytes = (int32_t)frame_words * STACK_WORD_BYTES;
	if (blob->is_nmethod)
		TRY(read_nmethod(blobs, header.blob, blob, &is_read));
	else
		memory_string(epochs->memory, header.identity.name, blob->name, sizeof(blob->name));
	if (is_read)
		*out = TAKE(blob);
	return NULL;
}

/*
 * A blob that is seen for the first time was there at the sample if nothing can have been freed
 * since. Otherwise it is believed only if its compilation began before the sample.
 */
static bool was_there(const struct hotspot_epochs *epochs, const struct hotspot_blob *blob)
{
	struct hotspot_reading now;

	if (!blob->is_nmethod)
		return true;
	return hotspot_epochs_read(epochs, &now) &&
	       (now.code == epochs->before.code ||
		(blob->identity.compile_id <= epochs->before.compilation &&
		 is_still_there(epochs, blob)));
}

static size_t count_up_to(const struct hotspot_blobs *blobs, uint64_t address)
{
	return array_count_up_to(blobs->known.items, blobs->known.count,
				 sizeof(*blobs->known.items), address);
}

/* Whether a blob that has been freed was still there when the sample may have been taken. */
static bool may_have_run(const struct hotspot_epochs *epochs, const struct hotspot_blob *freed)
{
	return freed->is_nmethod && epochs->before.code != epochs->after.code &&
	       freed->last_seen.code >= epochs->before.code;
}

/* Puts it in the place of those that it overlaps, and takes it from its owner. */
static struct error *list_blob(struct hotspot_blobs *blobs, struct hotspot_blob **owner)
{
	struct hotspot_blob *blob = *owner;

	TRY(ARRAY_RESERVE(&blobs->known, blobs->known.count + 1));

	struct listed_blob *known = blobs->known.items;
	size_t end = count_up_to(blobs, blob->code.end - 1);
	size_t first = end;

	for (; first && known[first - 1].blob->code.end > blob->address; first--)
		hotspot_blob_destroy(known[first - 1].blob);
	memmove(known + first + 1, known + end, (blobs->known.count - end) * sizeof(*known));
	known[first] = (struct listed_blob){ blob->address, TAKE(*owner) };
	blobs->known.count += first + 1 - end;
	return NULL;
}

static struct hotspot_blob *confirm(const struct hotspot_epochs *epochs, struct hotspot_blob *blob)
{
	blob->running_epoch = epochs->before.code;
	blob->last_seen = epochs->after;
	return blob;
}

struct error *hotspot_blob_at(struct hotspot_blobs *blobs, uint64_t address,
			      struct hotspot_blob **out)
{
	const struct hotspot_epochs *epochs = blobs->epochs;
	size_t below = count_up_to(blobs, address);
	struct hotspot_blob *known = below ? blobs->known.items[below - 1].blob : NULL;
	AUTO(hotspot_blob) *fresh = NULL;

	*out = NULL;
	if (known && address >= known->code.start && address < known->code.end) {
		/* Stubs are freed at any time, though seldom. */
		if (known->last_seen.time_ns == epochs->after.time_ns ||
		    (known->is_nmethod && known->running_epoch == epochs->after.code)) {
			*out = known;
			return NULL;
		}
		if (is_still_there(epochs, known)) {
			*out = confirm(epochs, known);
			return NULL;
		}
		/* For the last samples of a process that has exited. */
		if (!known->is_nmethod && !memory_u64(epochs->memory, epochs->layout->at.heaps)) {
			*out = confirm(epochs, known);
			return NULL;
		}
		if (may_have_run(epochs, known))
			return NULL;
	}
	TRY(read_blob(blobs, address, &fresh));
	if (!fresh || !was_there(epochs, fresh))
		return NULL;
	known = confirm(epochs, fresh);
	TRY(list_blob(blobs, &fresh));
	*out = known;
	return NULL;
}
