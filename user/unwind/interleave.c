// SPDX-License-Identifier: MIT
#include "user/unwind/interleave.h"

struct merge {
	const __u64 *saved, *saved_end;
	__u64 *next, *end;
};

static void put(struct merge *merge, __u64 address)
{
	if (merge->next < merge->end)
		*merge->next++ = address;
}

/* Returns whether they had any frame. */
static bool put_runs(struct merge *merge, size_t runs)
{
	bool any = false;

	for (; runs && merge->saved < merge->saved_end; merge->saved++) {
		if (*merge->saved & ~RT_RUN_END) {
			put(merge, *merge->saved & ~RT_RUN_END);
			any = true;
		}
		runs -= !!(*merge->saved & RT_RUN_END);
	}
	return any;
}

static size_t count_runs(const struct rt_interleaving *parts)
{
	size_t runs = 0;

	for (size_t i = 0; i < parts->count; i++)
		runs += parts->saved[i] & RT_RUN_END || i + 1 == parts->count;
	return runs;
}

/*
 * Runs pair with loops from the leaf on. But a loop that is just being entered or left has no run,
 * which only a count of both, whole, can show. Such a loop stays as the native frame that it is.
 */
size_t rt_interleave(const struct rt_interleaving *parts, __u64 *stack, size_t capacity)
{
	struct merge merge = { parts->saved, parts->saved + parts->count, stack, stack + capacity };
	bool whole = !parts->depth || !rt_marker_name(parts->frames[parts->depth - 1]);
	__u64 unknown = RT_UNKNOWN_FUNCTION(parts->runtime);
	size_t runs = count_runs(parts), loops = 0, taken = 1;

	for (size_t i = 0; i < parts->depth; i++)
		loops += parts->roles[i] == RT_ROLE_LOOP;
	if (whole && runs && merge.saved_end[-1] != (unknown | RT_RUN_END) && loops <= runs + 1)
		taken = runs + 1 - loops;
	for (size_t i = 0; i < parts->depth - !whole; i++) {
		if (parts->roles[i] != RT_ROLE_LOOP) {
			if (parts->roles[i] == RT_ROLE_PLAIN || !i ||
			    parts->roles[i - 1] != RT_ROLE_LOOP)
				put(&merge, parts->frames[i]);
			continue;
		}
		if (!put_runs(&merge, taken))
			put(&merge, merge.saved == merge.saved_end ? unknown : parts->frames[i]);
		taken = 1;
	}
	if (!whole) {
		put_runs(&merge, runs);
		put(&merge, parts->frames[parts->depth - 1]);
	}
	if (merge.next == merge.end && !rt_marker_name(merge.end[-1]))
		merge.end[-1] = RT_FRAME_TRUNCATED;
	return merge.next - stack;
}
