/* SPDX-License-Identifier: MIT */
/*
 * How a sampler finds a thread's activity. Each copy of the library keeps it in static TLS, so at
 * one offset from every thread's pointer, and tells that offset in its ring set's header. The
 * magic makes an offset harmless that is false, or is left from an earlier program of that pid.
 */
#pragma once

#include <linux/types.h>

#define RT_ACTIVITY_MAGIC 0x7974697669746361 /* "activity" */
#define RT_ACTIVITY_WORDS 2
#define RT_LIBRARY_COPIES 4 /* in one process, whose activities the BPF program can find */

struct rt_activity_mark {
	__u64 magic;
	__u64 activity[RT_ACTIVITY_WORDS];
};

struct rt_activity_offsets {
	__s64 of[RT_LIBRARY_COPIES]; /* the latest first; 0 after the last */
};

static inline __attribute__((always_inline)) int
rt_mark_has_activity(const struct rt_activity_mark *mark)
{
	return mark->magic == RT_ACTIVITY_MAGIC && (mark->activity[0] | mark->activity[1]);
}
