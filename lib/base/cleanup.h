/* Variables that release what they own when they leave scope. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Put after TYPE_destroy's declaration, to allow `AUTO(TYPE) *name = NULL;`. */
#define DEFINE_AUTO(type)                                                                          \
	static inline void type##_cleanup(struct type **owner)                                     \
	{                                                                                          \
		if (*owner)                                                                        \
			type##_destroy(*owner);                                                    \
	}

#define AUTO(type) __attribute__((cleanup(type##_cleanup))) struct type
#define AUTO_FREE __attribute__((cleanup(cleanup_free)))
#define AUTO_CLOSE __attribute__((cleanup(cleanup_close)))
#define AUTO_FCLOSE __attribute__((cleanup(cleanup_fclose)))

/* For a struct held by value: `SCOPED(table) rows = ...;` ends with table_release(&rows). */
#define SCOPED(type) __attribute__((cleanup(type##_release))) struct type

/* Moves a pointer out of its owner, which is left NULL. */
#define TAKE(owner)                                                                                \
	({                                                                                         \
		__typeof__(owner) taken_ = (owner);                                                \
		(owner) = NULL;                                                                    \
		taken_;                                                                            \
	})

/* Moves a descriptor out of its owner, which is left -1. */
static inline int take_fd(int *owner)
{
	int fd = *owner;

	*owner = -1;
	return fd;
}

static inline void cleanup_free(void *owner)
{
	free(*(void **)owner);
}

static inline void cleanup_close(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

static inline void cleanup_fclose(FILE **stream)
{
	if (*stream)
		fclose(*stream);
}
