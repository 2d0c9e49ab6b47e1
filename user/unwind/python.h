/* SPDX-License-Identifier: MIT */
/* What is known of CPython, both in its process and in a recorder. Async-signal-safe. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "bpf/python_layout.h"

/* What a build exports. Before 3.11 none has a version to read. */
struct rt_python_build {
	uint64_t version;   /* the value of Py_Version, or 0 */
	bool from_3_9;	    /* PyCMethod_New */
	bool from_3_10;	    /* Py_NewRef */
	bool free_threaded; /* _Py_DecRefShared */
};

/* NULL for a build that we do not know. */
const struct rt_python_layout *rt_python_layout(const struct rt_python_build *build);

/*
 * The compiler moves a function's rare paths to a part of their own, which has no symbol in a
 * stripped file. Returns an address in that part, given the function's @code at @start; or 0.
 */
uint64_t rt_cold_part(const uint8_t *code, uint64_t start, size_t size);
