// SPDX-License-Identifier: MIT
/* What grew and what shrank. Functions match by name alone, as two builds' files often do not. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "user/tools/cli/report/report.h"

#define LEAST_CHANGE 0.05 /* in points; less would print as 0.0 */

enum {
	OLD,
	NEW
};

struct row {
	const char *name;
	uint64_t self[2], total[2];
	double variance[2];	/* of @self */
	uint32_t last_stack[2]; /* that it was counted in, + 1 */
	double change, total_change;
};

static void add_profile(struct rt_dict *rows, const struct rt_profile *profile, int side)
{
	int *row_of = cli_allocated(calloc(profile->functions.count, sizeof(*row_of)));

	for (uint32_t i = 0; i < profile->functions.count; i++) {
		const char *name = rt_profile_function(profile, i).name;

		row_of[i] = rt_dict_intern(rows, name, strlen(name));
		((struct row *)cli_allocated(row_of[i] < 0 ? NULL : rt_dict_value(rows, row_of[i])))
			->name = name;
	}
	for (uint32_t index = 0; index < profile->stacks.count; index++) {
		struct rt_profile_stack stack = rt_profile_stack(profile, index);
		struct row *row = rt_dict_value(rows, row_of[rt_profile_leaf(profile, stack)]);

		row->self[side] += stack.weight;
		row->variance[side] += stack.variance;
		for (size_t i = 0; i < stack.depth; i++) {
			row = rt_dict_value(rows, row_of[stack.functions[i]]);
			row->total[side] += row->last_stack[side] != index + 1 ? stack.weight : 0;
			row->last_stack[side] = index + 1;
		}
	}
	free(row_of);
}

static int larger_change_first(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return RT_ORDER(fabs(b->change), fabs(a->change)) ?: RT_ORDER(fabs(b->total_change), fabs(a->total_change)) ?: strcmp(a->name, b->name);
}

static struct row *compare(const struct rt_profile *old, const struct rt_profile *new,
			   size_t *count)
{
	struct rt_dict table = { .value_size = sizeof(struct row) };
	struct row *rows;

	add_profile(&table, old, OLD);
	add_profile(&table, new, NEW);
	*count = table.count;
	rows = cli_allocated(calloc(*count, sizeof(*rows)));
	for (uint32_t i = 0; i < table.count; i++) {
		struct row *row = memcpy(&rows[i], rt_dict_value(&table, i), sizeof(*row));

		row->change = cli_share(new, row->self[NEW]) - cli_share(old, row->self[OLD]);
		row->total_change =
			cli_share(new, row->total[NEW]) - cli_share(old, row->total[OLD]);
	}
	rt_dict_free(&table);
	qsort(rows, *count, sizeof(*rows), larger_change_first);
	return rows;
}

/* 1 if it grew, -1 if it shrank. Total decides where Self stands still. */
static int direction(const struct row *row)
{
	double change = fabs(row->change) < LEAST_CHANGE ? row->total_change : row->change;

	return fabs(change) < LEAST_CHANGE ? 0 : RT_ORDER(change, 0);
}

static void print_row(const struct rt_profile *old, const struct rt_profile *new,
		      const struct row *row)
{
	printf("%+7.1f %+7.1f %7.1f%% %7.1f%% %*s %*s  ", row->change, row->total_change,
	       cli_share(old, row->self[OLD]), cli_share(new, row->self[NEW]),
	       cli_weight_width(old), cli_estimate(old, row->self[OLD], row->variance[OLD]),
	       cli_weight_width(new), cli_estimate(new, row->self[NEW], row->variance[NEW]));
	rt_put_text(stdout, row->name);
	putchar('\n');
}

void cli_print_diff(const struct rt_profile *old, const struct rt_profile *new, size_t limit)
{
	size_t count;
	struct row *rows = compare(old, new, &count);

	puts("Self and Total are changes of share, in points. Old and New are Self's weights.");
	for (int wanted = 1; wanted >= -1; wanted -= 2) {
		const char *verb = wanted > 0 ? "grew" : "shrank";
		size_t found = 0;

		for (size_t i = 0; i < count; i++) {
			if (direction(&rows[i]) != wanted || ++found > limit)
				continue;
			if (found == 1)
				printf("\nWhat %s\n%7s %7s %8s %8s %*s %*s  Function\n", verb,
				       "Self", "Total", "Old self", "New self",
				       cli_weight_width(old), "Old", cli_weight_width(new), "New");
			print_row(old, new, &rows[i]);
		}
		if (!found)
			printf("\nNothing %s.\n", verb);
		cli_print_more(found, limit);
	}
	free(rows);
}
