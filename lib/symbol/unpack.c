#include "symbol/unpack.h"

#include <lzma.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/buffer.h"

#define XZ_MAGIC "\xfd\x37zX"
#define ZSTD_MAGIC "\x28\xb5\x2f\xfd"

enum {
	MAGIC_BYTES = 4,
	STEP_BYTES = 1 << 16,
	LARGEST_IMAGE_BYTES = UNPACK_LARGEST_IMAGE_MIB << 20
};

static uint8_t *more_room(struct buffer *image)
{
	return image->size < LARGEST_IMAGE_BYTES ? buffer_room(image, STEP_BYTES) : NULL;
}

static bool unpack_xz(const void *packed, size_t size, struct buffer *image)
{
	lzma_stream stream = { .next_in = packed, .avail_in = size };
	lzma_ret status = lzma_stream_decoder(&stream, LARGEST_IMAGE_BYTES, 0);

	while (status == LZMA_OK && (stream.next_out = more_room(image))) {
		stream.avail_out = STEP_BYTES;
		status = lzma_code(&stream, LZMA_FINISH);
		image->size = stream.total_out;
	}
	lzma_end(&stream);
	return status == LZMA_STREAM_END;
}

static bool unpack_zstd(const void *packed, size_t size, struct buffer *image)
{
	ZSTD_DCtx *context = ZSTD_createDCtx();
	ZSTD_inBuffer input = { packed, size };
	size_t wanted = 1;

	for (bool moves = context; moves && wanted;) {
		ZSTD_outBuffer output = { more_room(image), STEP_BYTES };

		if (!output.dst)
			break;
		wanted = ZSTD_decompressStream(context, &output, &input);
		image->size += output.pos;
		moves = !ZSTD_isError(wanted) && (output.pos || input.pos < size);
	}
	ZSTD_freeDCtx(context);
	return !wanted;
}

static struct elf_file *unpack_image(const void *packed, size_t size)
{
	SCOPED(buffer) image = { 0 };
	struct elf_file *file = NULL;
	bool is_xz = size >= MAGIC_BYTES && memcmp(packed, XZ_MAGIC, MAGIC_BYTES) == 0;

	if (is_xz ? unpack_xz(packed, size, &image) : unpack_zstd(packed, size, &image))
		error_absent(elf_file_from_memory(image.bytes, image.size, &file));
	return file;
}

struct elf_file *unpack_elf_file(int fd)
{
	AUTO_CLOSE int owned = fd;
	AUTO_FREE void *packed = NULL;
	struct elf_file *file = NULL;
	char magic[MAGIC_BYTES];
	struct stat status;

	if (fd < 0 || pread(fd, magic, sizeof(magic), 0) != sizeof(magic))
		return NULL;
	if (memcmp(magic, ELFMAG, SELFMAG) == 0)
		return error_absent(elf_file_open(take_fd(&owned), &file)) ? file : NULL;
	if (memcmp(magic, XZ_MAGIC, MAGIC_BYTES) != 0 &&
	    memcmp(magic, ZSTD_MAGIC, MAGIC_BYTES) != 0)
		return NULL;
	if (fstat(fd, &status) != 0 || status.st_size > LARGEST_IMAGE_BYTES ||
	    !(packed = malloc(status.st_size)) ||
	    pread(fd, packed, status.st_size, 0) != status.st_size)
		return NULL;
	return unpack_image(packed, status.st_size);
}

struct elf_file *unpack_mini_debug_info(struct elf_file *file)
{
	const Elf_Data *data =
		elf_file_section_data(file, elf_file_section(file, ".gnu_debugdata", NULL));

	return data ? unpack_image(data->d_buf, data->d_size) : NULL;
}
