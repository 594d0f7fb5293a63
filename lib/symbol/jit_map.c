#include "symbol/jit_map.h"

#include "symbol/line_reader.h"
#include "symbol/name_map.h"

struct jit_map {
	struct name_map functions;
	struct line_reader lines;
};

struct error *jit_map_create(int fd, struct jit_map **out)
{
	AUTO_CLOSE int owned = fd;
	struct jit_map *map;

	TRY_ALLOC(map = calloc(1, sizeof(*map)));
	map->functions = name_map_empty();
	map->lines.fd = take_fd(&owned);
	*out = map;
	return NULL;
}

void jit_map_destroy(struct jit_map *map)
{
	if (!map)
		return;
	close(map->lines.fd);
	name_map_release(&map->functions);
	free(map);
}

struct error *jit_map_refresh(struct jit_map *map)
{
	for (;;) {
		struct elf_symbol function;
		char *line;

		TRY(error_context(line_reader_next(&map->lines, &line), "a JIT map"));
		if (!line)
			return NULL;
		if (!line_take_hex(&line, &function.address) ||
		    !line_take_hex(&line, &function.size) || !*line)
			continue;
		function.name = line;
		TRY(name_map_add(&map->functions, function));
	}
}

struct error *jit_map_finish(struct jit_map *map)
{
	map->lines.is_complete = true;
	return jit_map_refresh(map);
}

bool jit_map_find(const struct jit_map *map, uint64_t address, struct elf_symbol *out)
{
	return name_map_find(&map->functions, address, out);
}
