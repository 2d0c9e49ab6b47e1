// SPDX-License-Identifier: MIT
#include "user/tools/viewer/pack.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#include "user/trace/model/short_name.h"

static void put_weight(struct rt_buffer *out, const struct rt_digest *digest, uint64_t weight)
{
	rt_put_varuint(out, rt_profile_figure(digest->conversion->profile, weight));
}

/* The weight of one second of one thread, or 0 if there is no such thing. */
static uint64_t per_second(const struct rt_digest *digest)
{
	const struct rt_profile *profile = digest->conversion->profile;

	if (profile->kind == RT_PROFILE_OFF_CPU || profile->mixed)
		return RT_SECOND;
	if (profile->period && !digest->conversion->trace->waits_sampled)
		return (RT_SECOND + profile->period / 2) / profile->period;
	return 0;
}

static void put_heading(struct rt_buffer *out, const struct rt_digest *digest)
{
	const struct rt_conversion *conversion = digest->conversion;
	const struct rt_profile_type *type = rt_profile_figure_type(digest->conversion->profile);
	const struct rt_grid *grid = &digest->grid;

	rt_put_string(out, conversion->title);
	rt_put_string(out, conversion->baseline ? conversion->baseline_title : "");
	rt_put_string(out, type->name);
	rt_put_string(out, type->unit);
	rt_put_varuint(out, per_second(digest));
	rt_put_varuint(out, conversion->profile->samples);
	rt_put_varuint(out, conversion->profile->period);
	rt_put_varuint(out, grid->start);
	rt_put_varuint(out, grid->slice_time);
	rt_put_varuint(out, MAX(grid->slices, 1));
	rt_put_varuint(out, digest->commands.count);
	for (uint32_t i = 0; i < digest->commands.count; i++)
		rt_put_string(out, rt_dict_key(&digest->commands, i, NULL));
}

static void put_flaws(struct rt_buffer *out, const struct rt_digest *digest)
{
	const struct rt_trace *trace = digest->conversion->trace;
	const struct nt_read_status *fault = rt_trace_fault(trace);

	rt_put_varuint(out, !rt_trace_complete(trace));
	rt_put_string(out, fault ? fault->cause : "");
	put_weight(out, digest, digest->conversion->profile->truncated);
	put_weight(out, digest, digest->conversion->profile->broken);
	put_weight(out, digest, digest->conversion->profile->unsampled);
	put_weight(out, digest, digest->stacks.shortened);
	rt_put_varuint(out, digest->stacks.unnamed);
	rt_put_varuint(out, digest->conversion->trace->waits_sampled);
}

static void put_span_names(struct rt_buffer *out, const struct rt_span_times *times)
{
	rt_put_varuint(out, rt_count(&times->rows));
	rt_each(row, &times->rows) {
		rt_put_string(out, row->name);
		rt_put_varuint(out, row->count);
		rt_put_varuint(out, row->p50);
		rt_put_varuint(out, row->p99);
		rt_put_varuint(out, row->max);
	}
}

static void put_spans(struct rt_buffer *out, const struct rt_digest *digest)
{
	const struct rt_filter *filter = &digest->conversion->trace->filter;
	const struct rt_span_times *times = &digest->spans;

	rt_put_string(out, filter->spans ?: "");
	rt_put_varuint(out, filter->slower_than);
	rt_put_varuint(out, times->unfinished);
	rt_put_varuint(out, times->spans.unstarted);
	put_span_names(out, times);
	rt_put_varuint(out, rt_count(&times->slowest));
	rt_each(span, &times->slowest) {
		rt_put_string(out, span->name);
		rt_put_string(out, span->trace_id);
		rt_put_varuint(out, span->tid);
		rt_put_varuint(out, span->start + span->duration);
		rt_put_varuint(out, span->duration);
	}
}

/* With the stack before it. */
static size_t count_shared(const struct rt_page_stacks *kept, const struct rt_page_stack *stack)
{
	const uint32_t *frames = kept->frames.items;
	size_t count = 0,
	       most = stack == kept->stacks.items ? 0 : MIN(stack[-1].depth, stack->depth);

	while (count < most && frames[stack[-1].first + count] == frames[stack->first + count])
		count++;
	return count;
}

static void put_stacks(struct rt_buffer *out, const struct rt_digest *digest)
{
	const struct rt_page_stacks *kept = &digest->stacks;
	size_t nodes = 0; /* of the tree that the stacks make */

	rt_each(stack, &kept->stacks)
		nodes += stack->depth - count_shared(kept, stack);
	rt_put_varuint(out, kept->functions.dict.count);
	rt_map_each(function, &kept->functions) {
		const char *label = rt_short_name(function->name);

		rt_put_string(out, function->name);
		rt_put_string(out, label == function->name ? "" : label);
		rt_put_string(out, function->module);
		rt_put_varuint(out, function->kernel);
		rt_put_varuint(out, !function->called);
		rt_put_string(out, function->file);
		rt_put_varuint(out, function->line);
	}
	rt_put_varuint(out, rt_count(&kept->stacks));
	rt_put_varuint(out, nodes);
	rt_each(stack, &kept->stacks) {
		size_t shared = count_shared(kept, stack);

		rt_put_varuint(out, shared);
		rt_put_varuint(out, stack->depth - shared);
		while (shared < stack->depth)
			rt_put_varuint(out, kept->frames.items[stack->first + shared++]);
		rt_put_varuint(out, stack->leaf);
		put_weight(out, digest, stack->old);
		rt_put_varuint(out, (uint64_t)MIN(stack->variance / (double)MAX(stack->weight, 1),
						  0x1p63));
	}
}

static void put_label(struct rt_buffer *out, const char *group, const char *name, const char *id)
{
	rt_put_string(out, group);
	rt_put_string(out, name);
	rt_put_string(out, id);
}

static void put_row_label(struct rt_buffer *out, const struct rt_digest *digest,
			  struct rt_cell cell)
{
	uint32_t row = digest->ranked[cell.part].items[cell.row].index;
	char tid[24];

	if (cell.part == RT_GRID_LOSS) {
		put_label(out, "", "Lost events", "");
	} else if (cell.row == RT_PAGE_MAX_ROWS) {
		put_label(out, "", "[all others]", "");
	} else if (cell.part == RT_GRID_EVENTS) {
		struct rt_event_kind kind = rt_trace_kind(digest->conversion->trace, row);

		put_label(out, kind.provider, kind.name, "");
	} else {
		struct rt_profile_thread thread =
			rt_profile_thread(digest->conversion->profile, row);

		snprintf(tid, sizeof(tid), "%" PRIu64, thread.tid);
		put_label(out, thread.process, thread.name, tid);
	}
}

/* Puts the row that begins at @at in the sorted cells, and returns its end. */
static uint32_t put_row(struct rt_buffer *out, const struct rt_digest *digest,
			const rt_ranking *sorted, uint32_t at)
{
	const struct rt_grid *grid = &digest->grid;
	const struct rt_ranked *cells = sorted->items;
	struct rt_cell first = rt_grid_cell(grid, cells[at].index);
	uint32_t end = at, slice = 0;

	while (end < rt_count(sorted) && cells[end].key >> 16 == cells[at].key >> 16)
		end++;
	rt_put_varuint(out, first.part);
	put_row_label(out, digest, first);
	rt_put_varuint(out, end - at);
	for (; at < end; at++) {
		struct rt_cell cell = rt_grid_cell(grid, cells[at].index);
		uint64_t weight = rt_grid_weight(grid, cells[at].index);

		rt_put_varuint(out, cell.slice - slice);
		rt_put_varuint(out, cell.stack);
		if (cell.part == RT_GRID_THREADS)
			put_weight(out, digest, weight);
		else
			rt_put_varuint(out, weight);
		slice = cell.slice;
	}
	return end;
}

int rt_page_pack(struct rt_buffer *out, const struct rt_digest *digest)
{
	rt_ranking cells = { 0 }; /* by part, row and time */

	for (uint32_t i = 0; i < digest->grid.cells.dict.count; i++) {
		struct rt_cell cell = rt_grid_cell(&digest->grid, i);
		uint64_t place = (uint64_t)cell.part << 48 | (uint64_t)cell.row << 16 | cell.slice;

		out->failed |= !rt_push(&cells, { ~place, i });
	}
	rt_sort(&cells, rt_greater_first);
	put_heading(out, digest);
	put_flaws(out, digest);
	put_spans(out, digest);
	put_stacks(out, digest);
	for (uint32_t at = 0; at < rt_count(&cells);)
		at = put_row(out, digest, &cells, at);
	rt_vector_free(&cells);
	return out->failed ? -ENOMEM : 0;
}
