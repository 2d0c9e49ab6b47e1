// SPDX-License-Identifier: MIT
/*
 * The entry points that only some allocators have: C23's, jemalloc's, tcmalloc's and mimalloc's.
 * Each takes at most four words, which are passed on unseen.
 */
#include "user/preload/alloc/hooks.h"

#define PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d

typedef uintptr_t entry_fn(PARAMETERS);

/* clang-format off */
/* Each with its kind, and the size that it is asked for. */
#define EACH(DO)					\
	DO(FREES, free_sized, 0)			\
	DO(FREES, free_aligned_sized, 0)		\
	DO(ALLOCATES, mallocx, a)			\
	DO(MOVES, rallocx, b)				\
	DO(RESIZES, xallocx, b)				\
	DO(FREES, dallocx, 0)				\
	DO(FREES, sdallocx, 0)				\
	DO(ALLOCATES, tc_malloc, a)			\
	DO(ALLOCATES, tc_malloc_skip_new_handler, a)	\
	DO(ALLOCATES, tc_calloc, a * b)			\
	DO(ALLOCATES, tc_memalign, b)			\
	DO(ALLOCATES, tc_valloc, a)			\
	DO(ALLOCATES, tc_pvalloc, a)			\
	DO(STORES, tc_posix_memalign, c)		\
	DO(MOVES, tc_realloc, b)			\
	DO(FREES, tc_free, 0)				\
	DO(FREES, tc_free_sized, 0)			\
	DO(FREES, tc_cfree, 0)				\
	OPERATORS(DO, tc_new, tc_delete)		\
	OPERATORS(DO, tc_newarray, tc_deletearray)	\
	DO(ALLOCATES, mi_malloc, a)			\
	DO(ALLOCATES, mi_malloc_aligned, a)		\
	DO(ALLOCATES, mi_zalloc, a)			\
	DO(ALLOCATES, mi_zalloc_aligned, a)		\
	DO(ALLOCATES, mi_calloc, a * b)			\
	DO(ALLOCATES, mi_calloc_aligned, a * b)		\
	DO(MOVES, mi_realloc, b)			\
	DO(MOVES, mi_realloc_aligned, b)		\
	DO(FREES, mi_free, 0)				\
	DO(FREES, mi_free_size, 0)			\
	DO(FREES, mi_free_aligned, 0)			\
	DO(FREES, mi_free_size_aligned, 0)

#define OPERATORS(DO, new, delete)			\
	DO(ALLOCATES, new, a)				\
	DO(ALLOCATES, new##_nothrow, a)			\
	DO(ALLOCATES, new##_aligned, a)			\
	DO(ALLOCATES, new##_aligned_nothrow, a)		\
	DO(FREES, delete, 0)				\
	DO(FREES, delete##_nothrow, 0)			\
	DO(FREES, delete##_sized, 0)			\
	DO(FREES, delete##_aligned, 0)			\
	DO(FREES, delete##_aligned_nothrow, 0)		\
	DO(FREES, delete##_sized_aligned, 0)
/* clang-format on */

enum kind {
	ALLOCATES, /* returns the block */
	STORES,	   /* puts it where its first argument points, and returns an error number */
	MOVES,	   /* as realloc() */
	RESIZES,   /* in place, and returns the size that the block then has */
	FREES,
};

static __attribute__((cold, noinline)) uintptr_t watched(PARAMETERS, entry_fn *next, enum kind kind,
							 size_t size, const void *caller)
{
	void *old = (void *)a, *block;
	uint32_t number = kind >= MOVES ? rt_blocks_take(&rt_alloc_blocks, old) : 0;
	uintptr_t result;

	if (kind == FREES && number)
		rt_alloc_release(old, number);
	result = next(a, b, c, d);
	if (kind == STORES)
		block = (int)result ? NULL : *(void **)a;
	else if (kind == RESIZES)
		block = result < size ? NULL : old;
	else
		block = (void *)result;
	if (kind != FREES)
		rt_malloc_resized(old, number, block, size, caller);
	return result;
}

static inline __attribute__((always_inline)) bool passes(enum kind kind, uintptr_t first,
							 size_t size)
{
	if (kind >= MOVES && rt_blocks_may_have(&rt_alloc_blocks, (void *)first))
		return false;
	return kind == FREES || rt_countdown_passes(&rt_alloc_countdown, size);
}

#define WRAP(kind, name, size)                                                         \
	static void *next_##name;                                                      \
	static uintptr_t wrap_##name(PARAMETERS)                                       \
	{                                                                              \
		return passes(kind, a, size)                                           \
			       ? ((entry_fn *)next_##name)(a, b, c, d)                 \
			       : watched(a, b, c, d, next_##name, kind, size, CALLER); \
	}
#define LIST(kind, name, size) { #name, wrap_##name, &next_##name },

EACH(WRAP)

void rt_extensions_redirect(const void *allocator)
{
	static const struct rt_redirection all[] = { EACH(LIST) };

	rt_redirect_calls(allocator, all, sizeof(all) / sizeof(*all));
}
