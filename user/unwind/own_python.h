/* SPDX-License-Identifier: MIT */
/* The Python frames of the calling thread, if the program has CPython linked. As safe as self.h. */
#pragma once

#include <stddef.h>

#include "bpf/interpreted.h"

struct rt_describer {
	void (*send)(const struct rt_description *description);
	__u64 run; /* differs between the readers that this process sends to in its life */
};

/* Adds them to what self.h has found, and returns the new depth. */
size_t rt_unwind_python(__u64 *frames, size_t depth, size_t capacity,
			const struct rt_describer *describer);
/* Whether the return address @pc, in code without unwind tables, takes RT_RULE_PYTHON_TRAMPOLINE.
 */
bool rt_is_python_trampoline(__u64 pc);
