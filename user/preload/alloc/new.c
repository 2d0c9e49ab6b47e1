// SPDX-License-Identifier: MIT
/*
 * C++'s operators new and delete. libstdc++'s call malloc(), where the block is counted; jemalloc's
 * and tcmalloc's do not. Which kind each one is shows at its first use, in the countdown.
 *
 * After the size or the block, each has at most two arguments, which are passed on unseen.
 */
#include <malloc.h>
#include <stdlib.h>

#include "user/preload/alloc/hooks.h"

typedef void *new_fn(size_t size, uintptr_t second, uintptr_t third);
typedef void delete_fn(void *block, uintptr_t second, uintptr_t third);

struct new_operator {
	const char *name;
	bool aligned;
	bool sought;
	new_fn *next; /* NULL in a C program, though a library that it loads may call us */
	enum {
		UNKNOWN,
		COUNTED_BELOW,
		COUNTED_HERE
	} kind;
};

static new_fn *next_of(struct new_operator *new)
{
	if (!rt_atomic_load(&new->sought, ACQUIRE)) {
		rt_atomic_store(&new->next, (new_fn *)rt_runtime_next(new->name), RELAXED);
		rt_atomic_store(&new->sought, true, RELEASE);
	}
	return rt_atomic_load(&new->next, RELAXED);
}

/* Only a failure needs the caller's runtime, for its handler and its std::bad_alloc. */
static void *stand_in(struct new_operator *new, size_t size, uintptr_t second, uintptr_t third,
		      const void *caller)
{
	void *block = new->aligned ? memalign(second, size ?: 1) : malloc(size ?: 1);

	return block ?: ((new_fn *)rt_runtime_of(caller, new->name))(size, second, third);
}

static __attribute__((noinline)) void *watched_new(size_t size, uintptr_t second, uintptr_t third,
						   struct new_operator *new)
{
	new_fn *next = next_of(new);
	volatile struct rt_countdown *countdown = &rt_alloc_countdown;
	uint64_t left = countdown->left, random = countdown->random;
	void *block = next ? next(size, second, third) : stand_in(new, size, second, third, CALLER);
	bool counted = countdown->left != left || countdown->random != random;

	if (next && size && size < left)
		rt_atomic_store(&new->kind, counted ? COUNTED_BELOW : COUNTED_HERE, RELEASE);
	if (counted || rt_countdown_passes(&rt_alloc_countdown, size))
		return block;
	return rt_hooks_allocated(block, size, CALLER);
}

/* A block that will be sampled goes the slow way, whose frame marks where the stack is to start. */
static inline __attribute__((always_inline)) void *
wrap_new(size_t size, uintptr_t second, uintptr_t third, struct new_operator *new)
{
	int kind = rt_atomic_load(&new->kind, ACQUIRE);

	if (__builtin_expect(kind == UNKNOWN || size >= rt_alloc_countdown.left, 0))
		return watched_new(size, second, third, new);
	if (kind == COUNTED_HERE)
		rt_alloc_countdown.left -= size;
	return rt_atomic_load(&new->next, RELAXED)(size, second, third);
}

static void plain_delete(void *block, uintptr_t second, uintptr_t third)
{
	(void)second;
	(void)third;
	free(block);
}

static delete_fn *find_delete(delete_fn **next, const char *name)
{
	if (!rt_atomic_load(next, RELAXED))
		rt_atomic_store(next, (delete_fn *)rt_runtime_next(name) ?: plain_delete, RELAXED);
	return rt_atomic_load(next, RELAXED);
}

static __attribute__((cold, noinline)) void
watched_delete(void *block, uintptr_t second, uintptr_t third, delete_fn **next, const char *name)
{
	rt_alloc_freed(block);
	find_delete(next, name)(block, second, third);
}

/* Each is sought at the start, as a search takes the loader's lock and clears dlerror(). */

#define NEW(symbol, is_aligned)                                                         \
	static struct new_operator next##symbol = { #symbol, .aligned = (is_aligned) }; \
	static __attribute__((constructor)) void seek##symbol(void)                     \
	{                                                                               \
		next_of(&next##symbol);                                                 \
	}                                                                               \
	EXPORTED void *symbol(size_t size, uintptr_t second, uintptr_t third)           \
	{                                                                               \
		return wrap_new(size, second, third, &next##symbol);                    \
	}

#define DELETE(symbol)                                                                \
	static delete_fn *next##symbol;                                               \
	static __attribute__((constructor)) void seek##symbol(void)                   \
	{                                                                             \
		find_delete(&next##symbol, #symbol);                                  \
	}                                                                             \
	EXPORTED void symbol(void *block, uintptr_t second, uintptr_t third)          \
	{                                                                             \
		delete_fn *next = rt_atomic_load(&next##symbol, RELAXED);             \
                                                                                      \
		if (next && !rt_blocks_may_have(&rt_alloc_blocks, block))             \
			next(block, second, third);                                   \
		else                                                                  \
			watched_delete(block, second, third, &next##symbol, #symbol); \
	}

#define OPERATORS(new, delete)                         \
	NEW(new##m, false)                             \
	NEW(new##mRKSt9nothrow_t, false)               \
	NEW(new##mSt11align_val_t, true)               \
	NEW(new##mSt11align_val_tRKSt9nothrow_t, true) \
	DELETE(delete##Pv)                             \
	DELETE(delete##Pvm)                            \
	DELETE(delete##PvRKSt9nothrow_t)               \
	DELETE(delete##PvSt11align_val_t)              \
	DELETE(delete##PvmSt11align_val_t)             \
	DELETE(delete##PvSt11align_val_tRKSt9nothrow_t)

OPERATORS(_Znw, _Zdl)
OPERATORS(_Zna, _Zda)
