// SPDX-License-Identifier: MIT
/* Throws and catches, by the Itanium C++ ABI, which libstdc++ and libc++abi both follow. */
#include <dlfcn.h>
#include <unwind.h>

#include "user/preload/alloc/hooks.h"

#define CALLERS 64
/* From a thrown object back to the first field of its __cxa_exception, which is its type. */
#define TYPE_FROM_OBJECT (10 * sizeof(void *) + sizeof(struct _Unwind_Exception))
#define LANGUAGE_CXX ('C' << 16 | '+' << 8 | '+')
#define RETHROW_GNU "_ZSt17rethrow_exceptionNSt15__exception_ptr13exception_ptrE"
#define RETHROW_LLVM "_ZSt17rethrow_exceptionSt13exception_ptr"

struct type_info {
	const void *methods;
	const char *name;
};

/* The runtime's function of one name. */
struct function {
	const char *name;
	void *global;
	/* Failing that, by the library that calls. An entry is claimed by its @library, and stays.
	 */
	struct {
		uintptr_t library;
		void *function;
	} local[CALLERS];
};

/* The thread's innermost caught exception, as of the last catch, if that was not C++'s. */
static __thread const void *foreign __attribute__((tls_model("initial-exec")));

/* Tells a library from an earlier one at its address. */
static uintptr_t identify(const void *caller)
{
	struct dl_find_object object;

	if (_dl_find_object((void *)caller, &object))
		return 1;
	return (uintptr_t)object.dlfo_link_map * 0x9e3779b97f4a7c15 ^
	       (uintptr_t)object.dlfo_eh_frame;
}

/* A search takes the loader's lock, so its result is kept. */
static void *find(struct function *function, const void *caller)
{
	void *found = rt_atomic_load(&function->global, RELAXED);
	uintptr_t library;
	size_t at = 0;

	if (found)
		return found;
	library = identify(caller);
	for (uintptr_t held; at < CALLERS; at++) {
		held = __sync_val_compare_and_swap(&function->local[at].library, 0, library);
		if (!held || held == library)
			break;
	}
	found = at < CALLERS ? rt_atomic_load(&function->local[at].function, RELAXED) : NULL;
	if (found)
		return found;
	found = rt_runtime_of(caller, function->name);
	if (at < CALLERS)
		rt_atomic_store(&function->local[at].function, found, RELAXED);
	return found;
}

static struct function throws = { .name = "__cxa_throw" }, rethrows = { .name = "__cxa_rethrow" },
		       catches = { .name = "__cxa_begin_catch" },
		       gets_type = { .name = "__cxa_current_exception_type" },
		       gets_globals = { .name = "__cxa_get_globals" },
		       rethrows_gnu = { .name = RETHROW_GNU },
		       rethrows_llvm = { .name = RETHROW_LLVM };

static __attribute__((constructor)) void start(void)
{
	struct function *all[] = { &throws,	  &rethrows,	 &catches,	&gets_type,
				   &gets_globals, &rethrows_gnu, &rethrows_llvm };

	for (size_t i = 0; i < sizeof(all) / sizeof(struct function *); i++) {
		rt_atomic_store(&all[i]->global, rt_runtime_next(all[i]->name), RELAXED);
		if (all[i]->global && rt_hooks_take_exceptions())
			rt_redirect_lookups(all[i]->name, all[i]->global);
	}
}

static void tell(enum rt_hook hook, const struct type_info *type, const void *caller)
{
	struct iovec pieces[2];

	/* GCC puts a star before the name of a type that is local to its file. */
	rt_hook_text(pieces, type ? type->name + (*type->name == '*') : "[foreign]");
	rt_hook_write(hook, pieces, 2, caller);
}

static const void *innermost(const void *caller)
{
	return *((const void **(*)(void))find(&gets_globals, caller))();
}

/* libstdc++ would read a type that another language's exception does not have. */
static void tell_of_current(enum rt_hook hook, const void *caller)
{
	const struct type_info *(*get_type)(void) = find(&gets_type, caller);

	tell(hook, innermost(caller) == foreign ? NULL : get_type(), caller);
}

/* The last call in each of these is a jump, so the runtime sees the stack that it would have. */

EXPORTED void __cxa_throw(void *object, void *type, void (*destroy)(void *))
{
	void (*next)(void *, void *, void (*)(void *)) = find(&throws, CALLER);

	if (rt_hooks_take_exceptions())
		tell(RT_THROW, type, CALLER);
	next(object, type, destroy);
}

EXPORTED void __cxa_rethrow(void)
{
	void (*next)(void) = find(&rethrows, CALLER);

	if (rt_hooks_take_exceptions() && innermost(CALLER))
		tell_of_current(RT_RETHROW, CALLER);
	next();
}

EXPORTED void *__cxa_begin_catch(void *header)
{
	void *(*next)(void *) = find(&catches, CALLER);
	const struct _Unwind_Exception *exception = header;
	void *object;

	if (!rt_hooks_take_exceptions())
		return next(header);
	object = next(header);
	if ((exception->exception_class >> 8 & 0xffffff) != LANGUAGE_CXX)
		foreign = innermost(CALLER);
	else if (foreign == innermost(CALLER))
		foreign = NULL;
	tell_of_current(RT_CATCH, CALLER);
	return object;
}

/* A std::exception_ptr holds the object's address, and is passed by its own. */
static inline __attribute__((always_inline)) void
rethrow_pointer(struct function *function, char **pointer, const void *caller)
{
	void (*next)(char **) = find(function, caller);

	if (rt_hooks_take_exceptions() && *pointer)
		tell(RT_RETHROW, *(struct type_info **)(*pointer - TYPE_FROM_OBJECT), caller);
	next(pointer);
}

EXPORTED void rethrow_gnu(char **pointer) __asm__(RETHROW_GNU);
EXPORTED void rethrow_llvm(char **pointer) __asm__(RETHROW_LLVM);

void rethrow_gnu(char **pointer)
{
	rethrow_pointer(&rethrows_gnu, pointer, CALLER);
}

void rethrow_llvm(char **pointer)
{
	rethrow_pointer(&rethrows_llvm, pointer, CALLER);
}
