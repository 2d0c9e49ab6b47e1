/* SPDX-License-Identifier: MIT */
/* What LD_PRELOAD does for a command, for a program that is running already. */
#pragma once

#include <stddef.h>

struct rt_import {
	const char *name;
	void *replacement;
};

/*
 * Points the program's calls of these functions at their replacements, for good, in the objects
 * that are loaded now. Our own calls still reach the originals.
 */
void rt_imports_replace(const struct rt_import *imports, size_t count);
