// SPDX-License-Identifier: MIT
/*
 * Finds the C++ runtime's own definitions. A library that a C program loads with dlopen() is bound
 * to our wrappers, but its runtime is in no scope that RTLD_NEXT searches.
 */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>

#include "user/preload/alloc/hooks.h"
#include "user/unwind/spare.h"

/* The loader allocates, which is not the program's doing. */
struct saved {
	struct rt_countdown countdown;
	int saved_errno;
};

static struct saved pause_sampling(void)
{
	struct saved saved = { rt_alloc_countdown, errno };

	rt_malloc_find();
	rt_alloc_countdown.left = UINT64_MAX;
	return saved;
}

static void *resume_sampling(const struct saved *saved, void *symbol)
{
	dlerror();
	rt_alloc_countdown = saved->countdown;
	errno = saved->saved_errno;
	return symbol;
}

/* A C program is spared all searches but the first. */
void *rt_runtime_next(const char *name)
{
	static bool absent;
	struct saved saved;

	if (rt_atomic_load(&absent, RELAXED))
		return NULL;
	saved = pause_sampling();
	if (dlsym(RTLD_NEXT, "_Znwm"))
		return resume_sampling(&saved, dlsym(RTLD_NEXT, name));
	rt_atomic_store(&absent, true, RELAXED);
	return resume_sampling(&saved, NULL);
}

/* In a library that is loaded, or one that it needs. The one that has it then stays loaded. */
static void *find_from(const char *library, const char *name)
{
	void *handle = *library ? dlopen(library, RTLD_LAZY | RTLD_NOLOAD) : NULL;
	void *symbol = handle ? dlsym(handle, name) : NULL;
	Dl_info owner;

	if (symbol && dladdr(symbol, &owner))
		dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
	if (handle)
		dlclose(handle);
	return symbol;
}

struct search {
	const void *caller;
	const char *name;
	void *symbol;
};

static void search_libraries(void *context)
{
	static const char *const usual[] = { "libstdc++.so.6", "libc++.so.1", "libc++abi.so.1" };
	struct search *search = context;
	struct saved saved = pause_sampling();
	struct dl_find_object object;
	void *symbol = _dl_find_object((void *)search->caller, &object)
			       ? NULL
			       : find_from(object.dlfo_link_map->l_name, search->name);

	for (size_t i = 0; !symbol && i < sizeof(usual) / sizeof(*usual); i++)
		symbol = find_from(usual[i], search->name);
	search->symbol = resume_sampling(&saved, symbol ?: dlsym(RTLD_NEXT, search->name));
}

/* The loader takes more stack than a throw does. */
void *rt_runtime_of(const void *caller, const char *name)
{
	struct search search = { caller, name, NULL };

	if (!rt_call_on_spare_stack(search_libraries, &search))
		search_libraries(&search);
	/* Without us, the loader would have ended the program for want of it. */
	if (!search.symbol)
		abort();
	return search.symbol;
}
