/* SPDX-License-Identifier: MIT */
/* Whether dlclose() can take this code away, which no thread or handler of ours may outlive. */
#pragma once

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>

extern ElfW(Dyn) _DYNAMIC[] __attribute__((weak)); /* a static program has none */

/* True for a static copy of the library in a shared object that dlclose() may take away. */
static inline bool rt_can_be_unloaded(void)
{
	const ElfW(Dyn) *entry = _DYNAMIC;

	/* Only a program has DT_DEBUG. */
	for (; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == DT_DEBUG ||
		    (entry->d_tag == DT_FLAGS_1 && entry->d_un.d_val & DF_1_NODELETE))
			return false;
	return entry;
}

/* Has such a copy stay. It takes the dynamic loader's lock. */
static inline void rt_stay_loaded(void)
{
	Dl_info self;

	if (rt_can_be_unloaded() && dladdr(_DYNAMIC, &self))
		dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
}
