#include "perfdata/file_header.h"

#include <errno.h>

#include "base/buffer.h"

enum {
	HEADER_BYTES = 104,
	OLD_HEADER_BYTES = 72, /* without features */
	SECTION_BYTES = 16,
	FEATURE_BITS = 64, /* of 256; all that we use are among the first */
};

static struct file_section section_read(struct cursor *in)
{
	struct file_section section;

	section.offset = cursor_u64(in);
	section.size = cursor_u64(in);
	return section;
}

/* The cursor is shorter than the section if the file is. */
static struct error *load(int fd, struct file_section section, struct buffer *storage,
			  struct cursor *out)
{
	*out = (struct cursor){ 0 };
	if (section.size > PERFDATA_LARGEST_TABLE_BYTES)
		return error_hint(error_create("a table in its header is larger than %d MiB",
					       PERFDATA_LARGEST_TABLE_BYTES >> 20),
				  "it is probably damaged: copy it again, or record again");
	if (section.offset > INT64_MAX - section.size)
		return NULL;
	TRY_ALLOC(buffer_room(storage, section.size));

	ssize_t got = pread(fd, storage->bytes, section.size, section.offset);

	if (got < 0)
		return error_system(errno, "cannot read its header");
	*out = cursor_over(storage->bytes, got);
	return NULL;
}

static struct error *refuse_damaged(void)
{
	return error_hint(error_create("its perf.data header is cut or damaged"),
			  "copy it again, or record again");
}

static struct error *read_events(int fd, struct file_section section, uint64_t entry_bytes,
				 struct metadata *metadata)
{
	SCOPED(buffer) table_storage = { 0 };
	SCOPED(buffer) id_storage = { 0 };
	uint64_t id_bytes = 0;
	struct cursor table;

	TRY(load(fd, section, &table_storage, &table));
	if (entry_bytes <= SECTION_BYTES || table.left < MAX(section.size, entry_bytes))
		return refuse_damaged();
	while (table.left >= entry_bytes) {
		struct cursor attr = cursor_part(&table, entry_bytes - SECTION_BYTES);
		struct cursor ids;

		TRY(load(fd, section_read(&table), &id_storage, &ids));
		id_bytes += ids.left;
		if (id_bytes > PERFDATA_LARGEST_TABLE_BYTES)
			return refuse_damaged();
		TRY(metadata_add_event(metadata, attr, ids));
	}
	return NULL;
}

static struct error *read_features(int fd, uint64_t offset, uint64_t present,
				   struct metadata *metadata, bool *is_cut)
{
	struct file_section index = { offset, __builtin_popcountll(present) * SECTION_BYTES };
	SCOPED(buffer) index_storage = { 0 };
	SCOPED(buffer) storage = { 0 };
	struct cursor sections;

	TRY(load(fd, index, &index_storage, &sections));
	for (unsigned feature = 0; feature < FEATURE_BITS; feature++) {
		if (!(present >> feature & 1))
			continue;

		struct file_section section = section_read(&sections);
		struct cursor contents;

		if (!metadata_uses_feature(feature))
			continue;
		TRY(load(fd, section, &storage, &contents));
		*is_cut |= sections.failed || contents.left < section.size;
		TRY(metadata_add_feature(metadata, feature, contents));
	}
	return NULL;
}

struct error *file_header_read(int fd, struct metadata *metadata, struct file_section *records,
			       bool *is_cut)
{
	SCOPED(buffer) storage = { 0 };
	struct cursor header;

	TRY(load(fd, (struct file_section){ 0, HEADER_BYTES }, &storage, &header));
	cursor_u64(&header); /* the magic */

	uint64_t header_bytes = cursor_u64(&header);
	uint64_t entry_bytes = cursor_u64(&header);
	struct file_section events = section_read(&header);

	*records = section_read(&header);
	section_read(&header); /* event types, which perf no longer writes */

	uint64_t features = header_bytes > OLD_HEADER_BYTES ? cursor_u64(&header) : 0;

	if (header.failed || header_bytes < OLD_HEADER_BYTES || records->offset > INT64_MAX)
		return refuse_damaged();
	TRY(read_events(fd, events, entry_bytes, metadata));
	*is_cut = !records->size;
	if (*is_cut)
		return NULL;
	return read_features(fd, records->offset + records->size, features, metadata, is_cut);
}
