/* Structs that may be hashed and compared as bytes. */
#pragma once

/*
 * The members of a struct, which fails to compile if the compiler would pad them. A member that is
 * itself a struct must be declared in this way too.
 */
#define WITHOUT_PADDING(...)                                                                       \
	__VA_ARGS__                                                                                \
	_Static_assert(sizeof(struct { __VA_ARGS__ }) ==                                           \
			       sizeof(struct __attribute__((packed)){ __VA_ARGS__ }),              \
		       "this struct has padding: reorder or widen its members");                   \
	char declared_without_padding[0];

/* Compiles only for a number, a pointer, or a struct that is declared WITHOUT_PADDING. */
#define ASSERT_NO_PADDING(value)                                                                   \
	_Static_assert(                                                                            \
		!sizeof(__builtin_choose_expr(__builtin_classify_type(value) <=                    \
							      __builtin_classify_type("") &&       \
						      sizeof(value) <= 8,                          \
					      (struct { WITHOUT_PADDING() }){}, value)             \
				.declared_without_padding),                                        \
		"")
