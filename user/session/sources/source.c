// SPDX-License-Identifier: MIT
#include "user/session/sources/source.h"

#include <sys/param.h>

#define IDLE_PERIOD RT_SECOND
#define HOLDING_PERCENT 12

void rt_sources_catch_up(struct rt_row_source *first, struct rt_pass *pass)
{
	pass->reached = pass->span.to.ns;
	for_each_source(source, first) {
		if (source->reached >= pass->span.to.ns)
			continue;
		source->reached = source->ops->drain(source, pass);
		pass->reached = MIN(pass->reached, source->reached);
		nt_writer_flush(pass->writer);
	}
	if (pass->reached < pass->span.to.ns)
		pass->period = MIN(pass->period, RT_PASS_PERIOD);
}

/* For a source that lags, the others keep their rows, but not at the risk of losing any. */
static void hold_back(struct rt_row_source *first, struct rt_pass *pass)
{
	uint64_t end = pass->span.to.ns;

	if (pass->known < end && !pass->last && rt_sources_backlog(first, pass) < HOLDING_PERCENT)
		ring_span_shorten(&pass->span, MAX(pass->known, pass->span.from.ns));
	pass->held = end - pass->span.to.ns;
}

void rt_sources_drain(struct rt_row_source *first, struct rt_pass *pass)
{
	ring_span_advance(&pass->span);
	pass->shortened = false;
	pass->period = IDLE_PERIOD;
	pass->known = UINT64_MAX;
	for_each_source(source, first) {
		source->reached = 0;
		if (source->ops->prepare)
			source->ops->prepare(source, pass);
	}
	hold_back(first, pass);
	rt_sources_catch_up(first, pass);
	pass->period += pass->held; /* it counts from the span's end */
}

unsigned rt_sources_backlog(struct rt_row_source *first, const struct rt_pass *pass)
{
	unsigned most = 0;

	for_each_source(source, first) {
		unsigned percent = source->ops->backlog ? source->ops->backlog(source, pass) : 0;

		most = MAX(most, percent);
	}
	return most;
}
