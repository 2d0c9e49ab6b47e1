// SPDX-License-Identifier: MIT
/* Entry points that only some allocators have: C23's, jemalloc's, tcmalloc's and mimalloc's. */
#include "user/preload/alloc/hooks.h"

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

#define WRAP(kind, name, size) RT_WRAPPER(static, kind, name, size)
#define LIST(kind, name, size) { #name, wrap_##name, &next_##name },

EACH(WRAP)

void rt_extensions_redirect(const void *allocator)
{
	static const struct rt_redirection all[] = { EACH(LIST) };

	rt_redirect_calls(allocator, all, sizeof(all) / sizeof(*all));
}
