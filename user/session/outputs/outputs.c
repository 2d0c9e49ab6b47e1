// SPDX-License-Identifier: MIT
#include "user/session/outputs/outputs.h"

#include <stdlib.h>
#include <sys/param.h>

#include "user/base/system.h"

#define for_each_output(output, outputs) \
	for (struct rt_output *output = (outputs)->first; output; (output) = (output)->next)

void rt_outputs_add(struct rt_outputs *outputs, struct rt_output *output)
{
	struct rt_output **link = &outputs->first;

	while (*link)
		link = &(*link)->next;
	*link = output;
	outputs->feed.shared = outputs->first != output;
	outputs->live |= output->live;
}

void rt_outputs_write(void *context, const void *block, size_t size, const struct nt_totals *totals)
{
	struct rt_outputs *outputs = context;
	struct rt_feed *feed = &outputs->feed;
	uint8_t kind = ((const uint8_t *)block)[3];

	/* Each output makes its own headers. */
	if (totals->bytes == size)
		return;
	feed->block = (struct nt_totals){ size, totals->events - feed->totals.events,
					  totals->lost - feed->totals.lost };
	feed->totals =
		(struct nt_totals){ feed->totals.bytes + size, totals->events, totals->lost };
	if (kind == NT_BLOCK_METADATA)
		rt_put(&feed->schemas, block, size);
	for_each_output(output, outputs)
		output->ops->write(output, block, size);
}

struct rt_due rt_outputs_due(struct rt_outputs *outputs)
{
	struct rt_due soonest = { RT_NEVER, RT_NEVER };

	for_each_output(output, outputs) {
		struct rt_due due = output->ops->due ? output->ops->due(output) : soonest;

		soonest.time = MIN(soonest.time, due.time);
		soonest.room = MIN(soonest.room, due.room);
	}
	return soonest;
}

void rt_outputs_boundary(struct rt_outputs *outputs, uint64_t time)
{
	outputs->feed.boundary = (struct rt_boundary){ time, outputs->feed.schemas.size };
	for_each_output(output, outputs)
		if (output->ops->due)
			output->ops->boundary(output, rt_is_due(output->ops->due(output), time));
}

uint64_t rt_outputs_pump(struct rt_outputs *outputs)
{
	uint64_t soonest = RT_NEVER;

	for_each_output(output, outputs) {
		uint64_t ns = output->ops->pump(output, 0);

		soonest = MIN(soonest, ns);
	}
	return soonest;
}

bool rt_outputs_feed(struct rt_outputs *outputs)
{
	bool flowing = false;

	for_each_output(output, outputs) {
		if (!output->live || !output->busy)
			continue;
		output->ops->pump(output, RT_MS);
		flowing |= output->flowing;
	}
	return flowing;
}

bool rt_outputs_busy(const struct rt_outputs *outputs)
{
	for_each_output(output, outputs)
		if (output->busy)
			return true;
	return false;
}

int rt_outputs_error(const struct rt_outputs *outputs)
{
	for_each_output(output, outputs)
		if (!output->error)
			return 0;
	return outputs->first ? outputs->first->error : 0;
}

int rt_outputs_close(struct rt_outputs *outputs)
{
	int err = 0;

	outputs->feed.ended = true;
	for_each_output(output, outputs)
		output->ops->end(output);
	while (rt_outputs_busy(outputs))
		for_each_output(output, outputs)
			if (output->busy)
				output->ops->pump(output, (outputs->feed.shared ? 1 : 20) * RT_MS);
	for_each_output(output, outputs) {
		output->ops->close(output);
		err = err ?: output->error;
	}
	return err;
}

void rt_outputs_free(struct rt_outputs *outputs)
{
	while (outputs->first) {
		struct rt_output *output = outputs->first;

		outputs->first = output->next;
		free(output);
	}
	rt_buffer_free(&outputs->feed.schemas);
}

void rt_outputs_abandon(struct rt_outputs *outputs)
{
	for_each_output(output, outputs)
		output->ops->close(output);
	rt_outputs_free(outputs);
}
