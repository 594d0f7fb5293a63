#include "runtime/v8/heap.h"

enum {
	FULL_BYTES = 32 << 20,
	/* Nothing is forgotten during a walk, so one walk may go beyond that. */
	MOST_BYTES = 2 * FULL_BYTES,
	LONGEST_ARRAY_BYTES = 4 << 20,
	LOWEST_ADDRESS = 1 << 16,
	ADDRESS_BITS = 52,
};

static struct cursor field_at(const struct v8_object *object, int32_t offset)
{
	struct cursor in = cursor_over(object->bytes, sizeof(object->bytes));

	cursor_bytes(&in, offset);
	return in;
}

uint64_t v8_word(const struct v8_object *object, int32_t offset)
{
	struct cursor in = field_at(object, offset);

	return cursor_u64(&in);
}

uint32_t v8_u32(const struct v8_object *object, int32_t offset)
{
	struct cursor in = field_at(object, offset);

	return cursor_u32(&in);
}

static bool may_be_object(uint64_t word)
{
	return v8_is_pointer(word) && word >= LOWEST_ADDRESS && !(word >> ADDRESS_BITS);
}

/* An object may end just before a page that is not mapped, so a part will do. */
static void read_head(struct v8_heap *heap, uint64_t pointer, struct v8_object *out)
{
	*out = (struct v8_object){ pointer, V8_NO_TYPE };
	if (may_be_object(pointer))
		memory_read(&heap->process->memory, pointer - V8_POINTER_TAG, out->bytes,
			    sizeof(out->bytes));
}

/* The maps of the types that we look for are in read-only space, where nothing moves. */
int32_t v8_map_type(struct v8_heap *heap, uint64_t map)
{
	struct v8_known_map *known = &heap->maps[map / V8_WORD_BYTES % COUNT_OF(heap->maps)];
	struct v8_object object, meta_map;

	if (!may_be_object(map))
		return V8_NO_TYPE;
	if (known->map == map)
		return known->type;
	read_head(heap, map, &object);
	read_head(heap, v8_word(&object, 0), &meta_map);
	if ((uint16_t)v8_u32(&meta_map, heap->layout.map_type) != heap->layout.type_map)
		return V8_NO_TYPE;
	heap->meta_map = heap->meta_map ?: meta_map.pointer;
	*known = (struct v8_known_map){ map, (uint16_t)v8_u32(&object, heap->layout.map_type) };
	return known->type;
}

int32_t v8_read(struct v8_heap *heap, uint64_t pointer, struct v8_object *out)
{
	read_head(heap, pointer, out);
	return out->type = v8_map_type(heap, v8_word(out, 0));
}

uint64_t v8_read_word(struct v8_heap *heap, uint64_t pointer, int64_t offset)
{
	return may_be_object(pointer)
		       ? memory_u64(&heap->process->memory, pointer - V8_POINTER_TAG + offset)
		       : 0;
}

uint64_t v8_read_item(struct v8_heap *heap, const struct v8_object *array, int32_t index)
{
	if (array->type == V8_NO_TYPE || index < 0 ||
	    index >= v8_smi(v8_word(array, heap->layout.array_length)))
		return 0;
	return v8_read_word(heap, array->pointer,
			    heap->layout.array_data + (int64_t)index * V8_WORD_BYTES);
}

struct cursor v8_read_bytes(struct v8_heap *heap, uint64_t array, int32_t data, struct buffer *into)
{
	struct v8_object object;
	int32_t type = v8_read(heap, array, &object);
	uint64_t length = v8_word(&object, heap->layout.array_length);
	uint32_t size = v8_smi(length);
	uint8_t *bytes;

	if (type == V8_NO_TYPE || !v8_is_smi(length) || size > LONGEST_ARRAY_BYTES ||
	    !(bytes = buffer_room(into, size + 1)) ||
	    !memory_read(&heap->process->memory, array - V8_POINTER_TAG + data, bytes, size))
		return (struct cursor){ .failed = true };
	return cursor_over(bytes, size);
}

bool v8_has_exited(struct v8_heap *heap)
{
	return !v8_read_word(heap, heap->meta_map, 0);
}

bool v8_succeeds(struct v8_heap *heap, struct error *error)
{
	heap->error = error_first(heap->error, error);
	return !error;
}

void *v8_keep(struct v8_heap *heap, const void *bytes, size_t size)
{
	if (size > MOST_BYTES - heap->arena_bytes)
		return NULL;

	void *copy = arena_alloc(&heap->arena, size ?: 1);

	if (!v8_succeeds(heap, copy ? NULL : error_no_memory()))
		return NULL;
	heap->arena_bytes += size;
	return bytes ? memcpy(copy, bytes, size) : copy;
}

bool v8_heap_is_full(const struct v8_heap *heap)
{
	return heap->arena_bytes > FULL_BYTES;
}

void v8_heap_forget(struct v8_heap *heap)
{
	arena_release(&heap->arena);
	buffer_release(&heap->scratch);
	heap->arena_bytes = 0;
}
