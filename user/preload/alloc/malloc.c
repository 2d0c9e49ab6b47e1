// SPDX-License-Identifier: MIT
/* The C allocator's entry points, over whichever allocator comes next. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "user/preload/alloc/hooks.h"

/* clang-format off */
/* Each with its kind, and the size that it is asked for. */
#define EACH(DO)			\
	DO(ALLOCATES, malloc, a)	\
	DO(ALLOCATES, calloc, a * b)	\
	DO(ALLOCATES, aligned_alloc, b)	\
	DO(ALLOCATES, memalign, b)	\
	DO(ALLOCATES, valloc, a)	\
	DO(ALLOCATES, pvalloc, a)	\
	DO(STORES, posix_memalign, c)	\
	DO(MOVES, realloc, b)		\
	DO(FREES, free, 0)
/* clang-format on */

#define WRAP(kind, name, size)                           \
	EXPORTED rt_entry_fn wrap_##name __asm__(#name); \
	RT_WRAPPER(, kind, name, size)
#define FIND(kind, name, size) rt_atomic_store(&next_##name, dlsym(RTLD_NEXT, #name), RELAXED);
#define REDIRECT(kind, name, size) rt_redirect_lookups(#name, next_##name);

EACH(WRAP)

static bool found;

/* False for a call from inside dlsym(), which copes with a failure. */
static bool is_found(void)
{
	static __thread volatile bool finding __attribute__((tls_model("initial-exec")));

	if (rt_atomic_load(&found, ACQUIRE))
		return true;
	if (finding)
		return false;
	finding = true;
	EACH(FIND);
	rt_atomic_store(&found, true, RELEASE);
	finding = false;
	return true;
}

/* While there is one thread, which cannot be waiting for the loader's lock. */
__attribute__((constructor)) void rt_malloc_find(void)
{
	is_found();
}

uintptr_t rt_malloc_watch(PARAMETERS, void **next, enum rt_entry_kind kind, size_t size,
			  const void *caller)
{
	void *old = (void *)a, *block;
	uint32_t number;
	uintptr_t result;

	if (!is_found())
		return kind == STORES ? ENOMEM : 0;
	/* Before the call, as the address may be another thread's before that returns. */
	number = kind >= MOVES ? rt_blocks_take(&rt_alloc_blocks, old) : 0;
	if (kind == FREES && number)
		rt_alloc_release(old, number);
	result = ((rt_entry_fn *)rt_atomic_load(next, RELAXED))(a, b, c, d);
	if (kind == FREES)
		return result;
	if (kind == STORES)
		block = (int)result ? NULL : *(void **)a;
	else if (kind == RESIZES)
		block = result < size ? NULL : old;
	else
		block = (void *)result;
	if (number && !block && size)
		rt_blocks_put_back(&rt_alloc_blocks, number, old);
	else if (number)
		rt_alloc_release(old, number);
	if (!rt_countdown_passes(&rt_alloc_countdown, size))
		rt_hooks_allocated(block, size, caller);
	return result;
}

/* By way of the program's own realloc(), if it has one, as glibc's goes. */
EXPORTED void *reallocarray(void *ptr, size_t nmemb, size_t size)
{
	if (!__builtin_mul_overflow(nmemb, size, &size))
		return realloc(ptr, size);
	errno = ENOMEM;
	return NULL;
}

void rt_malloc_redirect(void)
{
	if (!is_found())
		return;
	EACH(REDIRECT);
	rt_extensions_redirect(next_malloc);
}
