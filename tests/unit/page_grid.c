// SPDX-License-Identifier: MIT
#include "tests/unit/suite.h"
#include "user/tools/viewer/grid.h"

#define SUITE "page_grid"

static void stay(struct rt_cell *cell, const void *context)
{
	(void)cell;
	(void)context;
}

/* Each weight is its own time, so it tells whether it is in the right slice. */
TEST(slices_stay_few_and_hold_their_times)
{
	struct rt_grid grid = { .slice_time = RT_GRID_FIRST_SLICE_NS };
	uint32_t count = 0;

	for (int64_t time = 7; time < INT64_MAX / 3; time *= 3) {
		rt_grid_advance(&grid, time);
		rt_grid_add(&grid, (struct rt_cell){ .row = count++ }, time);
		ck_assert_uint_le(grid.slices, RT_GRID_MAX_SLICES);
	}
	ck_assert_uint_gt(grid.slices, RT_GRID_MAX_SLICES / 2);
	ck_assert_uint_eq(grid.cells.dict.count, count);
	for (uint32_t i = 0; i < count; i++)
		ck_assert_uint_eq(rt_grid_cell(&grid, i).slice,
				  (rt_grid_weight(&grid, i) - 7) / grid.slice_time);
	rt_dict_free(&grid.cells.dict);
}

TEST(time_may_go_back)
{
	struct rt_grid grid = { .slice_time = RT_GRID_FIRST_SLICE_NS };

	rt_grid_advance(&grid, 0);
	rt_grid_advance(&grid, 9 * grid.slice_time);
	rt_grid_advance(&grid, 4 * grid.slice_time);
	rt_grid_add(&grid, (struct rt_cell){ 0 }, 1);
	ck_assert_uint_eq(rt_grid_cell(&grid, 0).slice, 4);
	ck_assert_uint_eq(grid.slices, 10);
	rt_dict_free(&grid.cells.dict);
}

TEST(too_many_cells_cost_detail_but_no_weight)
{
	const uint32_t stacks = RT_GRID_CELLS / 2 + 1;
	struct rt_grid grid = { .slice_time = RT_GRID_FIRST_SLICE_NS };
	uint64_t sum = 0;

	for (int64_t slice = 0; slice < 2; slice++) {
		rt_grid_advance(&grid, slice * grid.slice_time);
		for (uint32_t stack = 0; stack < stacks; stack++)
			rt_grid_add(&grid, (struct rt_cell){ .stack = stack }, 1);
	}
	rt_grid_regroup(&grid, stay, NULL);
	for (uint32_t i = 0; i < grid.cells.dict.count; i++)
		sum += rt_grid_weight(&grid, i);
	ck_assert_uint_eq(grid.cells.dict.count, stacks);
	ck_assert_uint_eq(sum, (uint64_t)2 * stacks);
	rt_dict_free(&grid.cells.dict);
}
