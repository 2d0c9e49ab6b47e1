// SPDX-License-Identifier: MIT
#include "user/tools/viewer/pack.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "user/tools/viewer/rank.h"

struct packer {
	struct rt_buffer *out;
	const struct rt_digest *digest;
	const struct rt_conversion *conversion;
	uint32_t *stacks; /* in the order of their frames, so that neighbours share most */
	uint32_t *places; /* of each stack in that order */
	uint32_t *cells;  /* by part, row and time */
};

/* What gives the weights their unit. A trace without samples has none of its own. */
static const struct rt_profile *measured(const struct packer *packer)
{
	const struct rt_conversion *conversion = packer->conversion;

	return conversion->profile->weight || !conversion->baseline ? conversion->profile
								    : conversion->baseline;
}

static void put_weight(const struct packer *packer, uint64_t weight)
{
	rt_put_varuint(packer->out, rt_profile_figure(measured(packer), weight));
}

/* The weight of one second of one thread, or 0 if there is no such thing. */
static uint64_t per_second(const struct packer *packer)
{
	const struct rt_profile *profile = packer->conversion->profile;

	if (profile->kind == RT_PROFILE_OFF_CPU || profile->mixed)
		return RT_SECOND;
	if (profile->period && !packer->digest->waits_sampled)
		return (RT_SECOND + profile->period / 2) / profile->period;
	return 0;
}

static void put_heading(const struct packer *packer)
{
	const struct rt_conversion *conversion = packer->conversion;
	const struct rt_profile_type *type = rt_profile_figure_type(measured(packer));
	const struct rt_grid *grid = &packer->digest->grid;

	rt_put_string(packer->out, conversion->title);
	rt_put_string(packer->out, conversion->baseline ? conversion->baseline_title : "");
	rt_put_string(packer->out, type->name);
	rt_put_string(packer->out, type->unit);
	rt_put_varuint(packer->out, per_second(packer));
	rt_put_varuint(packer->out, conversion->profile->samples);
	rt_put_varuint(packer->out, conversion->profile->period);
	rt_put_varuint(packer->out, grid->start);
	rt_put_varuint(packer->out, grid->slice_time);
	rt_put_varuint(packer->out, MAX(grid->slices, 1));
}

static void put_commands(struct rt_buffer *out, const struct rt_dict *commands)
{
	rt_put_varuint(out, commands->count);
	for (uint32_t i = 0; i < commands->count; i++)
		rt_put_string(out, rt_dict_key(commands, i, NULL));
}

static void put_flaws(const struct packer *packer)
{
	const struct rt_trace *trace = packer->conversion->trace;
	const struct nt_read_status *fault = rt_trace_fault(trace);

	rt_put_varuint(packer->out, !rt_trace_complete(trace));
	rt_put_string(packer->out, fault ? fault->cause : "");
	put_weight(packer, packer->conversion->profile->truncated);
	put_weight(packer, packer->conversion->profile->broken);
	put_weight(packer, packer->conversion->profile->unsampled);
	put_weight(packer, packer->digest->stacks.shortened);
	rt_put_varuint(packer->out, packer->digest->stacks.unnamed);
	rt_put_varuint(packer->out, packer->digest->waits_sampled);
}

static void put_span_names(struct rt_buffer *out, const struct rt_span_times *times)
{
	rt_put_varuint(out, times->row_count);
	for (const struct rt_span_row *row = times->rows; row < times->rows + times->row_count;
	     row++) {
		rt_put_string(out, row->name);
		rt_put_varuint(out, row->count);
		rt_put_varuint(out, row->p50);
		rt_put_varuint(out, row->p99);
		rt_put_varuint(out, row->max);
	}
}

static void put_spans(const struct packer *packer)
{
	const struct rt_filter *filter = &packer->conversion->trace->filter;
	const struct rt_span_times *times = &packer->digest->spans;

	rt_put_string(packer->out, filter->spans ?: "");
	rt_put_varuint(packer->out, filter->slower_than);
	rt_put_varuint(packer->out, rt_span_times_unfinished(times));
	rt_put_varuint(packer->out, times->spans.unstarted);
	put_span_names(packer->out, times);
	rt_put_varuint(packer->out, times->slowest_count);
	for (size_t i = 0; i < times->slowest_count; i++) {
		const struct rt_span *span = &times->slowest[i];

		rt_put_string(packer->out, span->name);
		rt_put_string(packer->out, span->trace_id);
		rt_put_varuint(packer->out, span->tid);
		rt_put_varuint(packer->out, span->start + span->duration);
		rt_put_varuint(packer->out, span->duration);
	}
}

static void put_functions(struct rt_buffer *out, const struct rt_dict *functions)
{
	rt_put_varuint(out, functions->count);
	for (uint32_t i = 0; i < functions->count; i++) {
		size_t size;
		const void *function = rt_dict_key(functions, i, &size);

		rt_put(out, function, size);
	}
}

struct frames {
	const uint32_t *ids;
	size_t count;
};

static struct frames frames_of(const struct rt_dict *stacks, uint32_t index)
{
	size_t size;
	const uint32_t *ids = rt_dict_key(stacks, index, &size);

	return (struct frames){ ids, size / sizeof(*ids) };
}

static size_t count_shared(struct frames a, struct frames b)
{
	size_t count = 0;

	while (count < a.count && count < b.count && a.ids[count] == b.ids[count])
		count++;
	return count;
}

static int by_frames(uint32_t left, uint32_t right, const void *stacks)
{
	struct frames a = frames_of(stacks, left), b = frames_of(stacks, right);

	return memcmp(a.ids, b.ids, MIN(a.count, b.count) * sizeof(*a.ids))
		       ?: RT_ORDER(a.count, b.count);
}

/* Of the tree that the stacks make. */
static size_t count_nodes(const struct rt_dict *stacks, const uint32_t *order)
{
	struct frames previous = { 0 };
	size_t count = 0;

	for (uint32_t i = 0; i < stacks->count; i++) {
		struct frames frames = frames_of(stacks, order[i]);

		count += frames.count - count_shared(previous, frames);
		previous = frames;
	}
	return count;
}

static void put_stacks(const struct packer *packer)
{
	const struct rt_dict *stacks = &packer->digest->stacks.stacks;
	struct frames previous = { 0 };

	rt_put_varuint(packer->out, stacks->count);
	rt_put_varuint(packer->out, count_nodes(stacks, packer->stacks));
	for (uint32_t i = 0; i < stacks->count; i++) {
		const struct rt_page_stack *stack = rt_dict_value(stacks, packer->stacks[i]);
		struct frames frames = frames_of(stacks, packer->stacks[i]);
		size_t shared = count_shared(previous, frames);

		rt_put_varuint(packer->out, shared);
		rt_put_varuint(packer->out, frames.count - shared);
		while (shared < frames.count)
			rt_put_varuint(packer->out, frames.ids[shared++]);
		rt_put_varuint(packer->out, stack->below);
		put_weight(packer, stack->old);
		rt_put_varuint(
			packer->out,
			(uint64_t)MIN(stack->variance / (double)MAX(stack->weight, 1), 0x1p63));
		packer->places[packer->stacks[i]] = i;
		previous = frames;
	}
}

static void put_label(struct rt_buffer *out, const char *group, const char *name, const char *id)
{
	rt_put_string(out, group);
	rt_put_string(out, name);
	rt_put_string(out, id);
}

static void put_row_label(const struct packer *packer, struct rt_cell cell)
{
	const uint32_t *ranked = packer->digest->ranked[cell.part];
	char tid[24];

	if (cell.part == RT_GRID_LOSS) {
		put_label(packer->out, "", "Lost events", "");
	} else if (cell.row == RT_PAGE_MAX_ROWS) {
		put_label(packer->out, "", "[all others]", "");
	} else if (cell.part == RT_GRID_EVENTS) {
		struct rt_event_kind kind =
			rt_trace_kind(packer->conversion->trace, ranked[cell.row]);

		put_label(packer->out, kind.provider, kind.name, "");
	} else {
		struct rt_profile_thread thread =
			rt_profile_thread(packer->conversion->profile, ranked[cell.row]);

		snprintf(tid, sizeof(tid), "%" PRIu64, thread.tid);
		put_label(packer->out, thread.process, thread.name, tid);
	}
}

static uint64_t place_of(struct rt_cell cell)
{
	return (uint64_t)cell.part << 48 | (uint64_t)cell.row << 16 | cell.slice;
}

static int by_place(uint32_t a, uint32_t b, const void *context)
{
	const uint64_t *places = context;

	return RT_ORDER(places[a], places[b]);
}

static uint32_t *rank_cells(const struct rt_grid *grid)
{
	uint64_t *places = calloc(grid->cells.count + 1, sizeof(*places));
	uint32_t *cells;

	if (!places)
		return NULL;
	for (uint32_t i = 0; i < grid->cells.count; i++)
		places[i] = place_of(rt_grid_cell(grid, i));
	cells = rt_rank(grid->cells.count, by_place, places);
	free(places);
	return cells;
}

static bool same_row(struct rt_cell a, struct rt_cell b)
{
	return a.part == b.part && a.row == b.row;
}

/* Puts the row that begins at @at in the sorted cells, and returns its end. */
static uint32_t put_row(const struct packer *packer, uint32_t at)
{
	const struct rt_grid *grid = &packer->digest->grid;
	struct rt_cell first = rt_grid_cell(grid, packer->cells[at]);
	uint32_t end = at, slice = 0;

	while (end < grid->cells.count && same_row(first, rt_grid_cell(grid, packer->cells[end])))
		end++;
	rt_put_varuint(packer->out, first.part);
	put_row_label(packer, first);
	rt_put_varuint(packer->out, end - at);
	for (; at < end; at++) {
		struct rt_cell cell = rt_grid_cell(grid, packer->cells[at]);
		uint64_t weight = rt_grid_weight(grid, packer->cells[at]);

		rt_put_varuint(packer->out, cell.slice - slice);
		if (cell.part == RT_GRID_THREADS) {
			rt_put_varuint(packer->out, packer->places[cell.stack]);
			put_weight(packer, weight);
		} else {
			rt_put_varuint(packer->out, 0);
			rt_put_varuint(packer->out, weight);
		}
		slice = cell.slice;
	}
	return end;
}

static int put_all(const struct packer *packer)
{
	put_heading(packer);
	put_commands(packer->out, &packer->digest->commands);
	put_flaws(packer);
	put_spans(packer);
	put_functions(packer->out, &packer->digest->stacks.functions);
	put_stacks(packer);
	for (uint32_t at = 0; at < packer->digest->grid.cells.count;)
		at = put_row(packer, at);
	return packer->out->failed ? -ENOMEM : 0;
}

int rt_page_pack(struct rt_buffer *out, const struct rt_digest *digest,
		 const struct rt_conversion *conversion)
{
	const struct rt_dict *stacks = &digest->stacks.stacks;
	struct packer packer = {
		.out = out,
		.digest = digest,
		.conversion = conversion,
		.stacks = rt_rank(stacks->count, by_frames, stacks),
		.places = calloc(stacks->count + 1, sizeof(uint32_t)),
		.cells = rank_cells(&digest->grid),
	};
	int err = packer.stacks && packer.places && packer.cells ? put_all(&packer) : -ENOMEM;

	free(packer.stacks);
	free(packer.places);
	free(packer.cells);
	return err;
}
