/* SPDX-License-Identifier: MIT */
/* Puts a sample into a ring, with a copy of the stack if its walk is unfinished. */
#pragma once

#include "bpf/walk.h"

/* No more than is live: a stack ends with its area, and the first thread's at its arguments. */
__noinline __u32 size_of_copy(__u64 sp)
{
	__u64 top = sp + RT_MAX_STACK_COPY, arguments = current_mm()->start_stack;
	struct area area;

	if (find_area(sp, &area) && area.end < top)
		top = area.end;
	if (sp <= arguments && arguments < top)
		top = arguments;
	return top - sp;
}

/* Puts the activity and the interpreted frames after the others. Returns the size up to there. */
static __always_inline __u64 end_frames(struct walk *walk)
{
	struct rt_sample *sample = sample_of(walk);
	__u64 depth = sample->kernel_depth + sample->user_depth;
	__u64 size = sizeof(*sample) +
		     (sample->kernel_depth + rt_sample_user_words(sample)) * sizeof(__u64);

	OPAQUE(depth);
	if (depth <= MAX_FRAMES) {
		__u64 *end = sample->frames + depth;

		end[0] = walk->mark.activity[0];
		end[1] = walk->mark.activity[1];
		copy_interpreted(sample->activity_words ? end + RT_ACTIVITY_WORDS : end, sample);
	}
	OPAQUE(size);
	return size < sizeof(walk->sample) ? size : sizeof(walk->sample);
}

/* Reads up to the end of a page and returns how much. One that is absent gives zeros. */
__noinline __u32 read_page(struct walk *walk, __u32 done)
{
	__u64 address, size, left;

	if (!walk)
		return 0;
	address = walk->registers.sp + done;
	left = sample_of(walk)->copy_size - done;
	size = SMALLEST_PAGE - address % SMALLEST_PAGE;
	if (size > left)
		size = left;
	OPAQUE(size);
	if (size <= SMALLEST_PAGE)
		bpf_probe_read_user(walk->window, size, (void *)address);
	return size;
}

static __always_inline bool send_copy(void *ring, struct walk *walk)
{
	__u64 head = end_frames(walk), start = head + sizeof(walk->registers);
	struct bpf_dynptr record;

	if (bpf_ringbuf_reserve_dynptr(ring, start + sample_of(walk)->copy_size, 0, &record)) {
		bpf_ringbuf_discard_dynptr(&record, BPF_RB_NO_WAKEUP);
		return false;
	}
	bpf_dynptr_write(&record, 0, walk->sample, head, 0);
	bpf_dynptr_write(&record, head, &walk->registers, sizeof(walk->registers), 0);
	for (__u32 page = 0, done = 0; page <= RT_MAX_STACK_COPY / SMALLEST_PAGE; page++) {
		__u64 size = read_page(walk, done);

		OPAQUE(size);
		if (!size || size > SMALLEST_PAGE)
			break;
		bpf_dynptr_write(&record, start + done, walk->window, size, 0);
		done += size;
	}
	bpf_ringbuf_submit_dynptr(&record, BPF_RB_NO_WAKEUP);
	return true;
}

static __always_inline bool is_fuller_than(void *ring, __u64 eighths)
{
	return bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) >
	       bpf_ringbuf_query(ring, BPF_RB_RING_SIZE) / 8 * eighths;
}

/* A ring that is filling up takes no more copies: a cut stack is better than a lost sample. */
static __always_inline bool send(void *ring, struct walk *walk)
{
	struct rt_sample *sample = sample_of(walk);

	if (walk->unfinished && !is_fuller_than(ring, 6)) {
		/* A thread at its entry point has an empty stack, and 0 would mean no copy. */
		sample->copy_size = size_of_copy(walk->registers.sp) ?: sizeof(__u64);
		if (send_copy(ring, walk))
			return true;
		sample->copy_size = 0;
	}
	if (walk->unfinished) {
		add_frame(walk, rt_unwind_address(&walk->registers));
		add_frame(walk, RT_FRAME_TRUNCATED);
	}
	return !bpf_ringbuf_output(ring, sample, end_frames(walk), BPF_RB_NO_WAKEUP);
}
