// SPDX-License-Identifier: MIT
#include "user/profiler/bursts.h"

#include <string.h>
#include <sys/param.h>

#include "user/profiler/host.h"

static struct rt_moment *end_at(const struct rt_bursts *bursts, size_t index)
{
	return (struct rt_moment *)bursts->ends.data + index;
}

static size_t burst_count(const struct rt_bursts *bursts)
{
	return bursts->ends.size / sizeof(struct rt_moment);
}

static void remove_burst(struct rt_bursts *bursts, size_t index)
{
	bursts->ends.size -= sizeof(struct rt_moment);
	memmove(end_at(bursts, index), end_at(bursts, index + 1),
		(burst_count(bursts) - index) * sizeof(struct rt_moment));
}

uint64_t rt_bursts_slack(uint64_t period)
{
	return MIN(period / 8, RT_MILLISECOND);
}

void rt_bursts_extend(struct rt_bursts *bursts, const struct rt_moment *sampled, uint64_t period)
{
	struct rt_moment end = *sampled;

	for (size_t i = 0; i < burst_count(bursts); i++) {
		if (end_at(bursts, i)->tid == sampled->tid) {
			remove_burst(bursts, i);
			break;
		}
	}
	end.time += period;
	nt_put(&bursts->ends, &end, sizeof(end));
}

static bool is_sampled_by(const struct rt_timeline *timeline, size_t next, uint32_t tid,
			  uint64_t time)
{
	const struct rt_happening *all = rt_timeline_begin(timeline);

	for (; next < rt_timeline_count(timeline) && all[next].time <= time; next++)
		if (all[next].kind == RT_SAMPLED && all[next].sample->tid == tid)
			return true;
	return false;
}

void rt_bursts_end(struct rt_bursts *bursts, struct rt_rows *rows, uint64_t time,
		   const struct rt_timeline *timeline, size_t next)
{
	while (burst_count(bursts) && end_at(bursts, 0)->time <= time) {
		const struct rt_moment *end = end_at(bursts, 0);

		if (!is_sampled_by(timeline, next, end->tid,
				   end->time + rt_bursts_slack(rows->period)))
			rt_rows_end_burst(rows, end);
		remove_burst(bursts, 0);
	}
}

void rt_bursts_free(struct rt_bursts *bursts)
{
	nt_buffer_free(&bursts->ends);
}
