// SPDX-License-Identifier: MIT
#include "user/profiler/rows/bursts.h"

#include <string.h>
#include <sys/param.h>

#include "user/base/system.h"

struct end {
	struct rt_moment moment;
	uint64_t deadline; /* for a late sample to go on with the burst */
};

static struct end *end_at(const struct rt_bursts *bursts, size_t index)
{
	return (struct end *)bursts->ends.data + index;
}

static size_t burst_count(const struct rt_bursts *bursts)
{
	return bursts->ends.size / sizeof(struct end);
}

static void remove_burst(struct rt_bursts *bursts, size_t index)
{
	bursts->ends.size -= sizeof(struct end);
	memmove(end_at(bursts, index), end_at(bursts, index + 1),
		(burst_count(bursts) - index) * sizeof(struct end));
}

static void insert_burst(struct rt_bursts *bursts, const struct end *end)
{
	size_t index = burst_count(bursts);

	if (!rt_buffer_extend(&bursts->ends, sizeof(*end)))
		return;
	for (; index && end_at(bursts, index - 1)->moment.time > end->moment.time; index--)
		*end_at(bursts, index) = *end_at(bursts, index - 1);
	*end_at(bursts, index) = *end;
}

void rt_bursts_extend(struct rt_bursts *bursts, const struct rt_moment *sampled, uint64_t length)
{
	struct end end = { .moment = *sampled };

	for (size_t i = 0; i < burst_count(bursts); i++) {
		if (end_at(bursts, i)->moment.tid == sampled->tid) {
			remove_burst(bursts, i);
			break;
		}
	}
	end.moment.time += length;
	end.deadline = end.moment.time + MIN(length / 8, RT_MS);
	insert_burst(bursts, &end);
}

static bool is_sampled_by(const struct rt_timeline *timeline, size_t next, uint32_t tid,
			  uint64_t time)
{
	const struct rt_timeline_event *all = rt_timeline_begin(timeline);

	for (; next < rt_timeline_count(timeline) && all[next].time <= time; next++)
		if (all[next].kind == RT_SAMPLED && all[next].sample->tid == tid &&
		    all[next].sample->kind == RT_SAMPLE_CPU)
			return true;
	return false;
}

void rt_bursts_end(struct rt_bursts *bursts, struct rt_rows *rows, uint64_t time,
		   const struct rt_timeline *timeline, size_t next)
{
	for (size_t i = 0; i < burst_count(bursts) && end_at(bursts, i)->moment.time <= time;) {
		struct end *end = end_at(bursts, i);

		if (!is_sampled_by(timeline, next, end->moment.tid, end->deadline)) {
			if (end->deadline > bursts->known) {
				i++;
				continue;
			}
			end->moment.time = MAX(end->moment.time, bursts->floor);
			rt_rows_end_burst(rows, &end->moment);
		}
		remove_burst(bursts, i);
	}
	bursts->floor = MAX(bursts->floor, time);
}

void rt_bursts_free(struct rt_bursts *bursts)
{
	rt_buffer_free(&bursts->ends);
}
