/* SPDX-License-Identifier: MIT */
/* A struct from the program starts with its size, so that it can grow. */
#pragma once

#include <errno.h>
#include <string.h>

#include "user/base/log.h"

#define RT_MAX_SIZED 4096

/*
 * The one rule: it has the @least bytes that must be set, and only zeros past the @known ones.
 * Those are copied to @ours, unless that is NULL, with zeros for what it lacks. Errors are logged.
 */
static inline int rt_sized_import(void *ours, const void *theirs, size_t least, size_t known,
				  const char *name)
{
	size_t size = theirs ? *(const size_t *)theirs : 0;

	if (ours)
		memset(ours, 0, known);
	if (theirs ? size < sizeof(size) || size < least || size > RT_MAX_SIZED : least)
		return rt_fail(-EINVAL, "set the size in struct %s to that of the struct", name);
	for (size_t i = known; i < size; i++)
		if (((const char *)theirs)[i])
			return rt_fail(-E2BIG, "this struct %s needs a newer libringtrace", name);
	if (ours && size)
		memcpy(ours, theirs, size < known ? size : known);
	return 0;
}

/* For a struct whose @known bytes must all be set. */
static inline int rt_check_size(const void *theirs, size_t known, const char *name)
{
	return rt_sized_import(NULL, theirs, known, known, name);
}
