/* SPDX-License-Identifier: MIT */
/*
 * Brings to our wrappers the calls that preloading does not, by patching the symbol tables and GOTs
 * of loaded objects. errno is left alone.
 */
#pragma once

#include <stddef.h>

struct rt_redirection {
	const char *name;
	void *wrapper;
	void **next; /* gets the function that is wrapped */
};

/*
 * A look-up of @name that finds @next will give our own function of that name, if we export one.
 * So it is for a library loaded with RTLD_DEEPBIND, which searches what it needs before us.
 */
void rt_redirect_lookups(const char *name, void *next);
/*
 * Wraps those of @all that the object at @address defines, also for callers that are bound already.
 * We cannot export such names: programs tell by them which allocator they have.
 */
void rt_redirect_calls(const void *address, const struct rt_redirection *all, size_t count);
