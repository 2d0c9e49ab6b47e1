// SPDX-License-Identifier: MIT
/*
 * The C allocator's entry points, over whichever allocator comes next. An unsampled call is a count
 * and a jump. A thread's first call never passes the countdown, so only the slow way looks for
 * names.
 */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "user/preload/alloc/hooks.h"

static struct {
	void *(*malloc)(size_t);
	void *(*calloc)(size_t, size_t);
	void *(*realloc)(void *, size_t);
	int (*posix_memalign)(void **, size_t, size_t);
	void *(*aligned_alloc)(size_t, size_t);
	void *(*memalign)(size_t, size_t);
	void *(*valloc)(size_t);
	void *(*pvalloc)(size_t);
	void (*free)(void *);
} next;

#define NEXT(name) rt_atomic_load(&next.name, RELAXED)
#define FIND(name) \
	rt_atomic_store(&next.name, (__typeof__(next.name))dlsym(RTLD_NEXT, #name), RELAXED);
/* clang-format off */
#define EACH(DO) \
	DO(malloc) DO(calloc) DO(realloc) DO(posix_memalign) DO(aligned_alloc) DO(memalign) \
	DO(valloc) DO(pvalloc) DO(free)
/* clang-format on */

static bool found;

/* False for a call from inside dlsym(), which copes with a failure. */
static __attribute__((cold, noinline)) bool find_all(void)
{
	static __thread volatile bool finding __attribute__((tls_model("initial-exec")));

	if (finding)
		return false;
	finding = true;
	EACH(FIND);
	rt_atomic_store(&found, true, RELEASE);
	finding = false;
	return true;
}

static inline bool is_found(void)
{
	return __builtin_expect(rt_atomic_load(&found, ACQUIRE), 1) || find_all();
}

/* While there is one thread, which cannot be waiting for the loader's lock. */
__attribute__((constructor)) void rt_malloc_find(void)
{
	is_found();
}

/* Apart, so that the quick way saves no registers. */
#define WRAP(name, size, parameters, ...)                                                     \
	static __attribute__((cold, noinline)) void *sampled_##name parameters                \
	{                                                                                     \
		return is_found() ? rt_hooks_allocated(NEXT(name)(__VA_ARGS__), size, CALLER) \
				  : NULL;                                                     \
	}                                                                                     \
	EXPORTED void *name parameters                                                        \
	{                                                                                     \
		return rt_countdown_passes(&rt_alloc_countdown, size)                         \
			       ? NEXT(name)(__VA_ARGS__)                                      \
			       : sampled_##name(__VA_ARGS__);                                 \
	}

WRAP(malloc, size, (size_t size), size)
WRAP(calloc, nmemb *size, (size_t nmemb, size_t size), nmemb, size)
WRAP(aligned_alloc, size, (size_t alignment, size_t size), alignment, size)
WRAP(memalign, size, (size_t alignment, size_t size), alignment, size)
WRAP(valloc, size, (size_t size), size)
WRAP(pvalloc, size, (size_t size), size)

EXPORTED int posix_memalign(void **memptr, size_t alignment, size_t size)
{
	int err;

	if (rt_countdown_passes(&rt_alloc_countdown, size))
		return NEXT(posix_memalign)(memptr, alignment, size);
	err = is_found() ? NEXT(posix_memalign)(memptr, alignment, size) : ENOMEM;
	rt_hooks_allocated(err ? NULL : *memptr, size, CALLER);
	return err;
}

void *rt_malloc_resized(const void *old, uint32_t number, void *block, size_t size,
			const void *caller)
{
	if (number && !block && size)
		rt_blocks_put_back(&rt_alloc_blocks, number, old);
	else if (number)
		rt_alloc_release(old, number);
	return rt_countdown_passes(&rt_alloc_countdown, size)
		       ? block
		       : rt_hooks_allocated(block, size, caller);
}

static __attribute__((cold, noinline)) void *watched_realloc(void *old, size_t size)
{
	uint32_t number = rt_blocks_take(&rt_alloc_blocks, old);

	return rt_malloc_resized(old, number, is_found() ? NEXT(realloc)(old, size) : NULL, size,
				 CALLER);
}

EXPORTED void *realloc(void *ptr, size_t size)
{
	if (rt_blocks_may_have(&rt_alloc_blocks, ptr) ||
	    !rt_countdown_passes(&rt_alloc_countdown, size))
		return watched_realloc(ptr, size);
	return NEXT(realloc)(ptr, size);
}

/* By way of the program's own realloc(), if it has one, as glibc's goes. */
EXPORTED void *reallocarray(void *ptr, size_t nmemb, size_t size)
{
	if (!__builtin_mul_overflow(nmemb, size, &size))
		return realloc(ptr, size);
	errno = ENOMEM;
	return NULL;
}

static __attribute__((cold, noinline)) void watched_free(void *block)
{
	rt_alloc_freed(block);
	if (is_found())
		NEXT(free)(block);
}

EXPORTED void free(void *ptr)
{
	void (*release)(void *) = NEXT(free);

	if (!release || rt_blocks_may_have(&rt_alloc_blocks, ptr))
		release = watched_free;
	release(ptr);
}

#define REDIRECT(name) rt_redirect_lookups(#name, NEXT(name));

void rt_malloc_redirect(void)
{
	if (!is_found())
		return;
	EACH(REDIRECT);
	rt_extensions_redirect(NEXT(malloc));
}
