// SPDX-License-Identifier: MIT
#include "user/profiler/rows/bursts.h"

#include <sys/param.h>

#include "user/base/system.h"

void rt_bursts_extend(struct rt_bursts *bursts, const struct rt_moment *sampled, uint64_t length)
{
	struct rt_burst_end end = { .moment = *sampled }, *place;

	rt_each(old, &bursts->ends) {
		if (old->moment.tid == sampled->tid) {
			rt_remove(&bursts->ends, old - bursts->ends.items, 1);
			break;
		}
	}
	end.moment.time += length;
	end.deadline = end.moment.time + MIN(length / 8, RT_MS);
	place = rt_insert(&bursts->ends,
			  rt_bisect(i, rt_count(&bursts->ends),
				    bursts->ends.items[i].moment.time > end.moment.time),
			  1);
	if (place)
		*place = end;
}

static bool is_sampled_by(const rt_timeline *timeline, size_t next, uint32_t tid, uint64_t time)
{
	const struct rt_timeline_event *all = timeline->items;

	for (; next < rt_count(timeline) && all[next].time <= time; next++)
		if (all[next].kind == RT_SAMPLED && all[next].sample->tid == tid &&
		    all[next].sample->kind == RT_SAMPLE_CPU)
			return true;
	return false;
}

void rt_bursts_end(struct rt_bursts *bursts, struct rt_rows *rows, uint64_t time,
		   const rt_timeline *timeline, size_t next)
{
	for (size_t i = 0;
	     i < rt_count(&bursts->ends) && bursts->ends.items[i].moment.time <= time;) {
		struct rt_burst_end *end = &bursts->ends.items[i];

		if (!is_sampled_by(timeline, next, end->moment.tid, end->deadline)) {
			if (end->deadline > bursts->known) {
				i++;
				continue;
			}
			end->moment.time = MAX(end->moment.time, bursts->floor);
			rt_rows_end_burst(rows, &end->moment);
		}
		rt_remove(&bursts->ends, i, 1);
	}
	bursts->floor = MAX(bursts->floor, time);
}
