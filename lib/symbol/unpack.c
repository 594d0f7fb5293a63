#include "symbol/unpack.h"

#include <libdeflate.h>
#include <lzma.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "symbol/root.h"

#define XZ_MAGIC "\xfd\x37zX"
#define ZSTD_MAGIC "\x28\xb5\x2f\xfd"

enum {
	MAGIC_BYTES = 4,
	METHOD_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
	HUGE_PAGE_BYTES = 2 << 20,
	GNU_HEADER_BYTES = 12,
	STEP_BYTES = 1 << 16,
	HIGHEST_ZLIB_RATIO = 1032,
	HIGHEST_ZSTD_RATIO = 1 << 15, /* four bytes for a block of 128 KiB */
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

/* Under a low ulimit -n, a file is read into memory so that the next one can be opened. */
static struct elf_file *open_or_load(int fd)
{
	AUTO_CLOSE int owned = fd;
	struct elf_file *file = NULL;
	struct stat status;

	if (descriptors_are_short(fd) && fstat(fd, &status) == 0 &&
	    status.st_size <= LARGEST_IMAGE_BYTES)
		error_destroy(elf_file_load(fd, 0, status.st_size, &file));
	if (!file)
		error_destroy(elf_file_open(take_fd(&owned), &file));
	return file;
}

struct elf_file *unpack_elf_file(int fd)
{
	AUTO_CLOSE int owned = fd;
	AUTO_FREE void *packed = NULL;
	char magic[MAGIC_BYTES];
	struct stat status;

	if (fd < 0 || pread(fd, magic, sizeof(magic), 0) != sizeof(magic))
		return NULL;
	if (memcmp(magic, ELFMAG, SELFMAG) == 0)
		return open_or_load(take_fd(&owned));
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

bool unpack_find_section(const struct elf_file *file, const char *name, struct packed_section *out)
{
	size_t word = elf_file_header(file)->e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	uint8_t prefix[sizeof(Elf64_Chdr)];
	struct cursor fields = cursor_over(prefix, sizeof(prefix));
	char old_name[64];
	GElf_Shdr header;

	snprintf(old_name, sizeof(old_name), ".z%s", name + 1);

	bool is_old = !elf_file_section(file, name, &header);
	size_t skipped = is_old ? GNU_HEADER_BYTES : 3 * word;

	if (is_old && !elf_file_section(file, old_name, &header))
		return false;
	if (!is_old && !(header.sh_flags & SHF_COMPRESSED)) {
		*out = (struct packed_section){ header.sh_offset, header.sh_size, header.sh_size };
		return true;
	}
	if (header.sh_size <= skipped || !elf_file_read(file, header.sh_offset, prefix, skipped))
		return false;
	*out = (struct packed_section){ header.sh_offset + skipped, header.sh_size - skipped };
	if (is_old) {
		cursor_bytes(&fields, strlen("ZLIB"));
		out->method = ELFCOMPRESS_ZLIB;
		out->size = __builtin_bswap64(cursor_u64(&fields));
	} else {
		out->method = (uint32_t)cursor_unsigned(&fields, word);
		out->size = cursor_unsigned(&fields, word);
	}
	return true;
}

/* Filling small pages one fault at a time would cost nearly as much as the unpacking. */
static uint8_t *allocate_large(uint64_t size)
{
	if (size >> 20 >= UNPACK_LARGEST_SECTION_MIB)
		return NULL;
	if (size < HUGE_PAGE_BYTES / 2)
		return malloc(size + 1);
	size = roundup(size + 1, HUGE_PAGE_BYTES);

	uint8_t *bytes = aligned_alloc(HUGE_PAGE_BYTES, size);

	if (bytes)
		madvise(bytes, size, MADV_HUGEPAGE);
	return bytes;
}

static bool expand(const struct packed_section *section, const uint8_t *stored, uint8_t *bytes)
{
	if (section->method == METHOD_ZSTD)
		return ZSTD_decompress(bytes, section->size, stored, section->stored_size) ==
		       section->size;

	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool is_whole = inflater && section->method == ELFCOMPRESS_ZLIB &&
			libdeflate_zlib_decompress(inflater, stored, section->stored_size, bytes,
						   section->size, NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(inflater);
	return is_whole;
}

/* A damaged header must not make us ask for gigabytes. */
static bool has_possible_sizes(const struct elf_file *file, const struct packed_section *section)
{
	uint64_t ratio = section->method == METHOD_ZSTD ? HIGHEST_ZSTD_RATIO : HIGHEST_ZLIB_RATIO;
	uint8_t last;

	return section->size / ratio <= section->stored_size &&
	       elf_file_read(file, section->offset + section->stored_size - 1, &last, 1) &&
	       section->stored_size <= ~section->offset;
}

uint8_t *unpack_section(const struct elf_file *file, const struct packed_section *section)
{
	if (!has_possible_sizes(file, section))
		return NULL;

	AUTO_FREE uint8_t *stored = allocate_large(section->stored_size);
	AUTO_FREE uint8_t *bytes = NULL;

	if (!stored || !elf_file_read(file, section->offset, stored, section->stored_size))
		return NULL;
	if (!section->method && section->size == section->stored_size)
		bytes = TAKE(stored);
	else if (!(bytes = allocate_large(section->size)) || !expand(section, stored, bytes))
		return NULL;
	bytes[section->size] = 0;
	return TAKE(bytes);
}
