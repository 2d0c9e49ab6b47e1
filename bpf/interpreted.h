/* SPDX-License-Identifier: MIT */
/*
 * What a sampler saves of an interpreter's frames, whatever the language.
 *
 * A frame is a made-up address, which the sampler works out by itself:
 *
 *    63 62     60 59                           16 15      0
 *   | 0 | runtime | a hash of what the function is |  place  |
 *
 * The sampler also sends a description of each function that it meets. So nobody reads the process
 * later, when the function may be freed or the process gone. Descriptions are sent again in each
 * epoch, which makes up for one that was lost or forgotten.
 */
#pragma once

#include "bpf/frames.h"

enum rt_runtime {
	RT_PYTHON = 1,
};

#define RT_RUNTIME_SHIFT 60
#define RT_RUNTIME_START(runtime) ((__u64)(runtime) << RT_RUNTIME_SHIFT)
#define RT_PLACES 0x10000 /* in a function. The last stands for all beyond it. */
/* It stands for any number of frames that could not be read. */
#define RT_UNKNOWN_FUNCTION(runtime) RT_RUNTIME_START(runtime)

/*
 * Saved frames come leaf first, in runs: one for each native frame of the interpreter's loop. This
 * bit is set in the last word of a run, which need not have an address.
 */
#define RT_RUN_END (1ULL << 63)
#define RT_MAX_SAVED (RT_USER_FRAMES + 1) /* so the last is where a stack has its marker */

#define RT_EPOCH_SHIFT 32 /* of a time in ns */
#define RT_MAX_TEXT 1024
#define RT_MAX_LINE_TABLE (16 << 10)

struct rt_description {
	__u64 function; /* its address at place 0 */
	__u16 version;	/* of the runtime */
	__u16 has_table;
	__u32 first_line;
	__u16 name_size, file_size, table_size;
	__u8 name_width, file_width; /* of a code point */
	/* The name, the file's path and the runtime's own table of lines, with no gaps. */
	__u8 bytes[2 * RT_MAX_TEXT + RT_MAX_LINE_TABLE];
};

#define RT_DESCRIPTION_HEAD __builtin_offsetof(struct rt_description, bytes)

#define RT_SENT_SLOTS (1 << 15)

/* The descriptions that a sampler has sent in this epoch. A race here only repeats one. */
struct rt_sent {
	__u32 tags[RT_SENT_SLOTS];
};

static inline __attribute__((always_inline)) __u64 rt_mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

static inline __attribute__((always_inline)) __u64 rt_function_address(enum rt_runtime runtime,
								       __u64 hash)
{
	return RT_RUNTIME_START(runtime) | (hash & (RT_RUNTIME_START(1) - RT_PLACES));
}

static inline __attribute__((always_inline)) __u64
rt_description_size(const struct rt_description *description)
{
	return RT_DESCRIPTION_HEAD + description->name_size + description->file_size +
	       description->table_size;
}
