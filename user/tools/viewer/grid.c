// SPDX-License-Identifier: MIT
#include "user/tools/viewer/grid.h"

#include <sys/param.h>

#include "user/trace/model/trace.h"

/* Regrouping will save cells, so until then too many of them cost only so much detail. */
#define SLICES_BEFORE_REGROUPING 256

struct rt_cell rt_grid_cell(const struct rt_grid *grid, uint32_t index)
{
	return *(const struct rt_cell *)rt_dict_key(&grid->cells.dict, index, NULL);
}

static void add(struct rt_grid *grid, struct rt_cell cell, uint64_t weight)
{
	int index = rt_trace_intern(rt_map_dict(&grid->cells), &cell, sizeof(cell));

	if (index < 0)
		grid->error = index;
	else
		*rt_map_at(&grid->cells, index) += weight;
}

void rt_grid_add(struct rt_grid *grid, struct rt_cell cell, uint64_t weight)
{
	cell.slice = grid->present;
	add(grid, cell, weight);
}

static void rebuild(struct rt_grid *grid, void (*move)(struct rt_cell *, const void *),
		    const void *context)
{
	struct rt_grid old = *grid;

	grid->cells.dict = (struct rt_dict){ 0 };
	for (uint32_t i = 0; i < old.cells.dict.count; i++) {
		struct rt_cell cell = rt_grid_cell(&old, i);

		move(&cell, context);
		add(grid, cell, rt_grid_weight(&old, i));
	}
	rt_dict_free(&old.cells.dict);
}

static void halve(struct rt_cell *cell, const void *context)
{
	(void)context;
	cell->slice /= 2;
}

static void coarsen(struct rt_grid *grid)
{
	grid->slice_time *= 2;
	grid->slices = (grid->slices + 1) / 2;
	rebuild(grid, halve, NULL);
}

static int64_t most_slices(const struct rt_grid *grid)
{
	return grid->cells.dict.count > RT_GRID_CELLS ? SLICES_BEFORE_REGROUPING
						      : RT_GRID_MAX_SLICES;
}

void rt_grid_advance(struct rt_grid *grid, int64_t time)
{
	if (!grid->slices)
		grid->start = MAX(time, 0);
	time = MAX(time, grid->start) - grid->start;
	while (time / grid->slice_time >= most_slices(grid))
		coarsen(grid);
	grid->present = time / grid->slice_time;
	grid->slices = MAX(grid->slices, grid->present + 1);
}

void rt_grid_regroup(struct rt_grid *grid, void (*move)(struct rt_cell *, const void *),
		     const void *context)
{
	rebuild(grid, move, context);
	while (grid->cells.dict.count > RT_GRID_CELLS && grid->slices > 1)
		coarsen(grid);
}
