// SPDX-License-Identifier: MIT
/* What grew and what shrank. Functions match by name alone, as two builds' modules often do not. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "user/tools/cli/report/report.h"

#define LEAST_CHANGE 0.05 /* in points; less would print as 0.0 */

enum {
	OLD,
	NEW
};

struct row {
	char *name;
	struct rt_hot sums[2];
	double change, total_change;
};

typedef rt_map(struct row) row_map; /* by name */

/* The caller frees it. */
static char *name_row(struct rt_function function, enum rt_grouping by)
{
	char *name;
	int length;

	if (by == RT_BY_FILE)
		length = asprintf(&name, function.line ? "%s" : "? (%s)",
				  function.line ? function.file : function.module);
	else if (by == RT_BY_LINE && function.line)
		length = asprintf(&name, "%s:%u", function.file, function.line);
	else
		length = asprintf(&name, "%s", function.name);
	return cli_allocated(length < 0 ? NULL : name);
}

static void add_profile(row_map *rows, const struct rt_profile *profile, enum rt_grouping by,
			int side)
{
	uint32_t count = profile->stacks.functions.count;
	uint32_t *row_of = cli_allocated(calloc(count, sizeof(*row_of)));
	struct rt_hot *sums = cli_allocated(calloc(rows->dict.count + count, sizeof(*sums)));

	for (uint32_t i = 0; i < count; i++) {
		char *name = name_row(rt_profile_function(profile, i), by);
		int index = rt_dict_intern(rt_map_dict(rows), name, strlen(name));
		struct row *row = cli_allocated(rt_map_at(rows, index));

		free(row->name);
		row->name = name;
		row_of[i] = index;
	}
	rt_profile_sum(profile, row_of, sums);
	for (uint32_t i = 0; i < rows->dict.count; i++)
		rt_map_at(rows, i)->sums[side] = sums[i];
	free(sums);
	free(row_of);
}

static int larger_change_first(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return RT_ORDER(fabs(b->change), fabs(a->change)) ?: RT_ORDER(fabs(b->total_change), fabs(a->total_change)) ?: strcmp(a->name, b->name);
}

static struct row *compare(const struct rt_profile *old, const struct rt_profile *new,
			   enum rt_grouping by, size_t *count)
{
	row_map table = { 0 };
	struct row *rows;

	add_profile(&table, old, by, OLD);
	add_profile(&table, new, by, NEW);
	rt_map_each(row, &table) {
		row->change =
			cli_share(new, row->sums[NEW].self) - cli_share(old, row->sums[OLD].self);
		row->total_change =
			cli_share(new, row->sums[NEW].total) - cli_share(old, row->sums[OLD].total);
	}
	*count = table.dict.count;
	rows = cli_allocated(rt_map_sorted(&table, larger_change_first));
	rt_dict_free(&table.dict);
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
	rt_put_line(stdout, "%+7.1f %+7.1f %7.1f%% %7.1f%% %*s %*s  %s", row->change,
		    row->total_change, cli_share(old, row->sums[OLD].self),
		    cli_share(new, row->sums[NEW].self), cli_weight_width(old),
		    cli_estimate(old, row->sums[OLD].self, row->sums[OLD].variance),
		    cli_weight_width(new),
		    cli_estimate(new, row->sums[NEW].self, row->sums[NEW].variance),
		    rt_short_name(row->name));
}

void cli_print_diff(const struct rt_profile *old, const struct rt_profile *new, enum rt_grouping by,
		    size_t limit)
{
	static const char *const headings[] = { "Function", "Line", "File" };
	size_t count;
	struct row *rows = compare(old, new, by, &count);

	puts("Self and Total are changes of share, in points. Old and New are Self's weights.");
	for (int wanted = 1; wanted >= -1; wanted -= 2) {
		const char *verb = wanted > 0 ? "grew" : "shrank";
		size_t found = 0;

		for (size_t i = 0; i < count; i++) {
			if (direction(&rows[i]) != wanted || ++found > limit)
				continue;
			if (found == 1)
				printf("\nWhat %s\n%7s %7s %8s %8s %*s %*s  %s\n", verb, "Self",
				       "Total", "Old self", "New self", cli_weight_width(old),
				       "Old", cli_weight_width(new), "New", headings[by]);
			print_row(old, new, &rows[i]);
		}
		if (!found)
			printf("\nNothing %s.\n", verb);
		cli_print_more(found, limit);
	}
	while (count)
		free(rows[--count].name);
	free(rows);
}
