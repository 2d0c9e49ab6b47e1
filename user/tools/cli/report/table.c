// SPDX-License-Identifier: MIT
/* The table of the hottest functions, and how its estimates are written. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "user/tools/cli/report/report.h"

#define MAX_MODULE_WIDTH 28

static bool any_rough;

const char *cli_format_estimate(char text[33], const struct rt_profile *profile, uint64_t weight,
				double variance)
{
	bool rough = rt_is_rough(weight, variance);

	any_rough |= rough;
	snprintf(text, 33, "%s%s", rough ? "~" : "", cli_figure(profile, weight));
	return text;
}

void cli_explain_estimates(void)
{
	if (any_rough)
		puts("\n~ rests on few samples, and may be off by 20% or more; record for longer, or with a smaller size such as --alloc=64KB.");
}

int cli_weight_width(const struct rt_profile *profile)
{
	return (int)MAX(11, strlen(cli_figure(profile, profile->weight)) + (profile->variance > 0));
}

void cli_print_more(size_t count, size_t rows)
{
	if (count > rows)
		printf("... and %s more; -n 0 lists all\n", cli_count(count - rows));
}

static int module_width(const struct rt_profile *profile, const struct rt_hot *hot, size_t count)
{
	size_t width = strlen("Module");

	for (size_t i = 0; i < count; i++)
		width = MAX(width, strlen(rt_profile_function(profile, hot[i].function).module));
	return (int)MIN(width, MAX_MODULE_WIDTH);
}

static int larger_total_first(const void *left, const void *right)
{
	const struct rt_hot *a = left, *b = right;

	return RT_ORDER(b->total, a->total) ?: RT_ORDER(a->self, b->self) ?: RT_ORDER(b->function, a->function);
}

size_t cli_print_hottest(FILE *out, const struct rt_profile *profile, size_t rows, bool by_total)
{
	size_t count;
	struct rt_hot *hot = cli_allocated(rt_profile_hottest(profile, &count));
	int digits = cli_weight_width(profile), width;

	if (by_total)
		qsort(hot, count, sizeof(*hot), larger_total_first);
	rows = MIN(rows, count);
	width = module_width(profile, hot, rows);
	fprintf(out, "%7s %7s %*s  %-*s  %s\n", "Self", "Total", digits,
		rt_profile_figure_type(profile)->heading, width, "Module", "Function");
	for (size_t i = 0; i < rows; i++) {
		struct rt_function function = rt_profile_function(profile, hot[i].function);

		rt_put_line(out, "%6.1f%% %6.1f%% %*s  %-*s  %s", cli_share(profile, hot[i].self),
			    cli_share(profile, hot[i].total), digits,
			    cli_estimate(profile, hot[i].self, hot[i].variance), width,
			    function.module, function.name);
	}
	free(hot);
	return count;
}
