/* SPDX-License-Identifier: MIT */
/*
 * Takes the arguments out of the command lines in a session's blocks, for an output that leaves
 * the machine. One writer feeds all outputs, so this is done after encoding, and the others keep
 * theirs. Only the profiler's blocks are looked into.
 */
#pragma once

#include "user/base/buffer.h"
#include "user/base/dict.h"

/* A zeroed one is ready. */
struct rt_redactor {
	/* The ids of those with a command line. A program may add some of the same name. */
	struct rt_dict schemas;
	bool incomplete; /* memory ran out for one */
	struct rt_buffer out, line;
};

/*
 * Takes whole blocks, in the order of the trace. Returns them or a copy, which holds until the next
 * call, and updates @size. NULL if memory ran out.
 */
const void *rt_redact(struct rt_redactor *redactor, const void *blocks, size_t *size);
void rt_redactor_free(struct rt_redactor *redactor);
