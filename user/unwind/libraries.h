/* SPDX-License-Identifier: MIT */
/*
 * Notes on the libraries in a stack that can be unloaded. Without perf events nothing else tells
 * of one that is gone again before the profiler looks. Async-signal-safe, and no system call.
 */
#pragma once

#include <linux/types.h>
#include <stddef.h>

#define RT_LIBRARY_NOTE_WORDS 256 /* for all of a stack's */

/* A segment of code, in whole pages. */
struct rt_library_note {
	__u64 start, end, offset;
	__u64 build_id;	  /* its first bytes, or 0 */
	__u64 name_words; /* of the name, with the zeros that end it */
	char name[];	  /* as the program loaded it, so perhaps from its working folder */
};

/* Returns how many words it has put into @notes. Those nearest the leaf come first. */
size_t rt_note_libraries(const __u64 *frames, size_t count, __u64 notes[RT_LIBRARY_NOTE_WORDS]);
