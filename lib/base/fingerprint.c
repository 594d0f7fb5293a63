#include "base/fingerprint.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <xxhash.h>

struct error *fingerprint_file(const char *path, struct phrase *out)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	struct {
		uint64_t earlier;
		uint8_t bytes[16 << 10];
	} piece = { 0 };
	size_t size;

	while (file && (size = fread(piece.bytes, 1, sizeof(piece.bytes), file)))
		piece.earlier = htole64(XXH3_64bits(&piece, sizeof(piece.earlier) + size));
	if (!file || ferror(file))
		return error_system(errno, "cannot read %s", path);
	snprintf(out->text, sizeof(out->text), "%016" PRIx64, (uint64_t)le64toh(piece.earlier));
	return NULL;
}
