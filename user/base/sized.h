/* SPDX-License-Identifier: MIT */
/* A struct from the program starts with its size, so that it can grow. */
#pragma once

#include <errno.h>
#include <stddef.h>

#include "user/base/log.h"

/* It must have the @known bytes, and nothing set beyond them. Errors are logged. */
static inline int rt_check_size(const void *options, size_t known, const char *what)
{
	size_t size = options ? *(const size_t *)options : 0;

	if (size < known)
		return rt_fail(-EINVAL, "set the size in struct %s to that of the struct", what);
	for (size_t i = known; i < size; i++)
		if (((const char *)options)[i])
			return rt_fail(-E2BIG, "this struct %s needs a newer libringtrace", what);
	return 0;
}
