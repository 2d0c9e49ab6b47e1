/* SPDX-License-Identifier: MIT */
/* Weights by slice of time. Slices double in length as the trace goes on, so they stay few. */
#pragma once

#include "user/base/map.h"

#define RT_GRID_FIRST_SLICE_NS 1000
#define RT_GRID_MAX_SLICES 4096
/* The slices are made longer to keep to this. */
#define RT_GRID_CELLS (2 << 20)

enum rt_grid_part {
	RT_GRID_THREADS,
	RT_GRID_EVENTS,
	RT_GRID_LOSS,
	RT_GRID_PARTS,
};

struct rt_cell {
	uint16_t part, slice;
	uint32_t row;	/* a thread, or a kind of event */
	uint32_t stack; /* only for a thread */
};

/* Zero it, and set @slice_time. */
struct rt_grid {
	int64_t start, slice_time; /* in ns */
	uint32_t slices, present;
	rt_map(uint64_t) cells; /* to their weight */
	int error;		/* -ENOMEM, or -E2BIG past the limit; it stays */
};

/* Makes @time the present. The first call sets the start. */
void rt_grid_advance(struct rt_grid *grid, int64_t time);
/* Adds at the present, whatever @cell's slice. */
void rt_grid_add(struct rt_grid *grid, struct rt_cell cell, uint64_t weight);

/* For an @index below @cells.dict.count. */
struct rt_cell rt_grid_cell(const struct rt_grid *grid, uint32_t index);
#define rt_grid_weight(grid, index) (*rt_map_at(&(grid)->cells, index))

/* Lets @move change each cell, and sums those that meet. Then keeps to RT_GRID_CELLS. */
void rt_grid_regroup(struct rt_grid *grid, void (*move)(struct rt_cell *, const void *context),
		     const void *context);
