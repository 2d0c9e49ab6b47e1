// SPDX-License-Identifier: MIT
#include "user/tools/viewer/digest.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "user/trace/model/command_lines.h"

/* Where cells go. */
struct moves {
	uint32_t *stacks;
	uint32_t *rows[RT_GRID_PARTS];
};

static void add_sample(struct rt_digest *digest, const struct rt_profile_sample *sample)
{
	struct rt_cell cell = { RT_GRID_THREADS, 0, sample->thread, sample->stack };

	rt_grid_add(&digest->grid, cell, sample->weight);
}

static void add_command(void *context, const struct nt_value *value)
{
	struct rt_digest *digest = context;

	if (rt_is_command_line(value) && *value->text &&
	    digest->commands.count < RT_PAGE_MAX_COMMANDS &&
	    rt_dict_intern(&digest->commands, value->text, strlen(value->text) + 1) < 0)
		digest->grid.error = -ENOMEM;
}

static void take(struct rt_digest *digest, const struct nt_read_event *event)
{
	const struct rt_conversion *conversion = digest->conversion;
	struct rt_trace *trace = conversion->trace;
	struct rt_cell cell = { .part = RT_GRID_EVENTS, .row = trace->kind };
	struct rt_profile_sample sample;

	rt_grid_advance(&digest->grid, event->time);
	if (conversion->arguments && rt_has_command_lines(event->schema))
		nt_read_values(event, &digest->scratch, add_command, digest);
	if (rt_profile_take(conversion->profile, trace, event, &sample))
		add_sample(digest, &sample);
	else if (!rt_span_times_take(&digest->spans, event) &&
		 !trace->counts.items[trace->kind].machinery)
		rt_grid_add(&digest->grid, cell, 1);
}

static int read_trace(struct rt_digest *digest, const struct rt_conversion *conversion)
{
	const struct nt_read_event *event;
	struct rt_profile_sample sample;
	uint64_t lost;

	if (conversion->trace->in_turn) /* the first event need not be the earliest */
		rt_grid_advance(&digest->grid, conversion->trace->filter.from);
	do {
		event = rt_trace_next(conversion->trace);
		if (event)
			take(digest, event);
		lost = rt_trace_take_loss(conversion->trace);
		if (lost)
			rt_grid_add(&digest->grid, (struct rt_cell){ .part = RT_GRID_LOSS }, lost);
	} while (event && !digest->grid.error);
	while (rt_profile_take_held(conversion->profile, conversion->trace, &sample)) {
		rt_grid_advance(&digest->grid, sample.time);
		add_sample(digest, &sample);
	}
	return digest->grid.error;
}

/* Counts the cells of each stack in @moves, and the weight of each row in @ranked. */
static int count_cells(struct rt_digest *digest, struct moves *moves)
{
	for (uint32_t i = 0; i < digest->grid.cells.dict.count; i++) {
		struct rt_cell cell = rt_grid_cell(&digest->grid, i);
		struct rt_ranked *row = rt_grow_to(&digest->ranked[cell.part], cell.row);

		if (!row)
			return -ENOMEM;
		*row = (struct rt_ranked){ row->key + rt_grid_weight(&digest->grid, i), cell.row };
		moves->stacks[cell.stack] += cell.part == RT_GRID_THREADS;
	}
	return 0;
}

static int rank_rows(rt_ranking *ranked, uint32_t **ranks)
{
	*ranks = calloc(rt_count(ranked) + 1, sizeof(**ranks));
	if (!*ranks)
		return -ENOMEM;
	rt_sort(ranked, rt_greater_first);
	for (size_t rank = 0; rank < rt_count(ranked) && ranked->items[rank].key; rank++)
		(*ranks)[ranked->items[rank].index] = MIN(rank, RT_PAGE_MAX_ROWS);
	return 0;
}

static void move_cell(struct rt_cell *cell, const void *context)
{
	const struct moves *moves = context;

	if (cell->part == RT_GRID_THREADS)
		cell->stack = moves->stacks[cell->stack];
	cell->row = moves->rows[cell->part][cell->row];
}

int rt_digest_make(struct rt_digest *digest, const struct rt_conversion *conversion)
{
	struct moves moves = { 0 };
	int err;

	*digest = (struct rt_digest){ conversion, .spans.most_slowest = RT_PAGE_SLOWEST_SPANS,
				      .grid.slice_time = RT_GRID_FIRST_SLICE_NS };
	conversion->profile->weighs_lines = true;
	err = read_trace(digest, conversion) ?: rt_span_times_finish(&digest->spans);
	moves.stacks = calloc(rt_count(&conversion->profile->rows) + 1, sizeof(*moves.stacks));
	err = err ?: moves.stacks ? count_cells(digest, &moves) : -ENOMEM;
	for (int part = 0; part < RT_GRID_PARTS; part++)
		err = err ?: rank_rows(&digest->ranked[part], &moves.rows[part]);
	if (conversion->baseline)
		err = err ?: rt_profile_match(conversion->profile, conversion->baseline);
	err = err
		      ?: rt_page_stacks_make(&digest->stacks, conversion->profile,
					     conversion->baseline, moves.stacks);
	if (!err)
		rt_grid_regroup(&digest->grid, move_cell, &moves);
	free(moves.stacks);
	for (int part = 0; part < RT_GRID_PARTS; part++)
		free(moves.rows[part]);
	return err ?: digest->grid.error;
}

void rt_digest_free(struct rt_digest *digest)
{
	rt_dict_free(&digest->grid.cells.dict);
	rt_dict_free(&digest->commands);
	rt_buffer_free(&digest->scratch);
	rt_span_times_free(&digest->spans);
	rt_page_stacks_free(&digest->stacks);
	for (int part = 0; part < RT_GRID_PARTS; part++)
		rt_vector_free(&digest->ranked[part]);
}
