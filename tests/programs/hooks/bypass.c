// SPDX-License-Identifier: MIT
/*
 * Allocates and frees by ways that do not end at a preloaded malloc() and free(). In each, blocks
 * from given() are all freed, and a function named kept_* keeps one of 1,000 bytes.
 * Built as a library, it is the plugin that the program loads, and an allocator with C23's frees.
 */
#include <assert.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OWN_FRAME __attribute__((noinline))
#define KEEP(name, call)                 \
	OWN_FRAME void kept_##name(void) \
	{                                \
		last = (call);           \
	}

static void *volatile last;

#ifdef ALLOCATOR

void *__libc_malloc(size_t), __libc_free(void *);

void *malloc(size_t size)
{
	return __libc_malloc(size);
}

void free_sized(void *block)
{
	__libc_free(block);
}

void free_aligned_sized(void *block)
{
	__libc_free(block);
}

#elif defined(PLUGIN)

KEEP(by_plugin, malloc(1000))
KEEP(at_load, calloc(1, 1000))

static __attribute__((constructor)) void start(void)
{
	kept_at_load();
}

void consume(void *block)
{
	free(block);
	kept_by_plugin();
}

#else

#define WEAK __attribute__((weak))

WEAK void free_sized(void *, size_t), free_aligned_sized(void *, size_t, size_t);
WEAK void *mallocx(size_t, int), *rallocx(void *, size_t, int);
WEAK size_t xallocx(void *, size_t, size_t, int);
WEAK void dallocx(void *, int), sdallocx(void *, size_t, int);
WEAK void *tc_valloc(size_t), *tc_realloc(void *, size_t), *tc_newarray(size_t);
WEAK int tc_posix_memalign(void **, size_t, size_t);
WEAK void tc_free(void *), tc_delete_sized(void *, size_t);
WEAK void *mi_calloc(size_t, size_t), *mi_realloc(void *, size_t), mi_free(void *);

static void (*const volatile in_a_table)(void *, int) = dallocx;

static OWN_FRAME void *given(void)
{
	return last = malloc(990);
}

static void *resized(void *block, size_t size)
{
	return xallocx(block, size, 0, 0) < size ? NULL : block;
}

KEEP(mallocx, mallocx(1000, 0))
KEEP(rallocx, rallocx(given(), 1000, 0))
KEEP(xallocx, resized(given(), 1000))
KEEP(tc_valloc, tc_valloc(1000))
KEEP(tc_realloc, tc_realloc(given(), 1000))
KEEP(tc_newarray, tc_newarray(1000))
KEEP(tc_posix_memalign, tc_posix_memalign((void **)&last, 64, 1000) ? NULL : last)
KEEP(mi_calloc, mi_calloc(10, 100))
KEEP(mi_realloc, mi_realloc(given(), 1000))

int main(int argc, char **argv)
{
	if (argc > 1) {
		((void (*)(void *))dlsym(dlopen(argv[1], RTLD_LAZY | RTLD_DEEPBIND), "consume"))(
			given());
		((void (*)(void *))dlsym(dlopen("libc.so.6", RTLD_LAZY), "free"))(given());
	}
	if (free_sized) {
		free_sized(given(), 990);
		free_aligned_sized(given(), 16, 990);
	}
	if (mallocx && dallocx) {
		kept_mallocx();
		assert(!resized(last, 1 << 20));
		kept_rallocx();
		kept_xallocx();
		in_a_table(given(), 0);
		sdallocx(given(), 990, 0);
		((__typeof__(sdallocx) *)dlsym(RTLD_DEFAULT, "sdallocx"))(given(), 990, 0);
	}
	if (tc_free) {
		kept_tc_valloc();
		kept_tc_realloc();
		kept_tc_newarray();
		kept_tc_posix_memalign();
		tc_free(given());
		tc_delete_sized(given(), 990);
	}
	if (mi_free) {
		kept_mi_calloc();
		kept_mi_realloc();
		mi_free(given());
	}
	return 0;
}

#endif
