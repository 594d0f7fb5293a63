#include "export/gzip.h"

#include <libdeflate.h>

enum {
	LEVEL = 3 /* higher ones take twice the time to save a few percent */
};

struct error *gzip_compress(const struct buffer *plain, struct buffer *packed)
{
	struct libdeflate_compressor *compressor;

	TRY(buffer_check(plain));
	TRY_ALLOC(compressor = libdeflate_alloc_compressor(LEVEL));

	size_t most_bytes = libdeflate_gzip_compress_bound(compressor, plain->size);
	uint8_t *room = buffer_room(packed, most_bytes);

	if (room)
		packed->size += libdeflate_gzip_compress(compressor, plain->bytes, plain->size,
							 room, most_bytes);
	libdeflate_free_compressor(compressor);
	return buffer_check(packed);
}
