/* SPDX-License-Identifier: MIT */
/*
 * Where a burst goes. A record that finds its CPU's ring full is appended to that CPU's overflow
 * ring, which is far larger, and resident only from the reader's tail to the writers' limit.
 * Writers move that limit on in steps, which they take from a budget that all CPUs share. The
 * reader gives each step's pages back to the kernel, and the step to the budget.
 *
 * A process maps these rings only once it needs them, so that until then they do not count for
 * `ulimit -v`, and add nothing to a fork. It makes them accessible only as far as records have
 * come, since mlockall() fills all that is. The writers' calls are async-signal-safe.
 */
#pragma once

#include "ring/set.h"

/*
 * The default: rings and a budget that together take a share of the memory that this process may
 * use. That is read once, and a forked child, which may be one of many, gets a part of it.
 */
int ring_shape_default(struct ring_shape *shape, uint32_t cpus);

/* In steps: one ring's size, or less if this process may use less than the set's maker. */
int32_t ring_overflow_budget(const struct ring_shape *shape);

/* Sets @set->overflow. False if that has ever failed. */
bool ring_overflow_map(struct ring_set *set);
void ring_overflow_unmap(struct ring_set *set);
/* Makes @ring accessible up @to a position. It is so up to the position @from, unless that is 0. */
bool ring_overflow_open(const struct ring_set *set, const struct ring *ring, uint64_t from,
			uint64_t to);

/* For writers: moves @ring's limit past @end. False if the ring or the @budget has no room. */
bool ring_overflow_extend(const struct ring_set *set, const struct ring *ring, uint64_t end,
			  int32_t budget);
/* For the reader, before it moves the tail @from one position @to another. */
void ring_overflow_release(const struct ring_set *set, const struct ring *ring, uint64_t from,
			   uint64_t to);
