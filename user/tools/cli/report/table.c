// SPDX-License-Identifier: MIT
/* The table of the hottest functions, lines or files, and how its estimates are written. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "user/tools/cli/report/report.h"

#define MAX_MODULE_WIDTH 28
#define MAX_LINE_WIDTH 40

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

void cli_print_shares(FILE *out, const struct rt_profile *profile, const struct rt_hot *hot)
{
	fprintf(out, "%6.1f%% %6.1f%% %*s  ", cli_share(profile, hot->self),
		cli_share(profile, hot->total), cli_weight_width(profile),
		cli_estimate(profile, hot->self, hot->variance));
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

/* Makes a "file:line" of each of @hot, with its folder only if need be. Returns their width. */
static int spell_lines(const struct rt_profile *profile, const struct rt_hot *hot, size_t count,
		       char **lines)
{
	rt_map(const char *) paths = { 0 }; /* by base name; "" if there are several */
	int width = (int)strlen("Line");

	for (size_t i = 0; i < count; i++) {
		const char *file = rt_profile_function(profile, hot[i].function).file;
		const char **path =
			cli_allocated(rt_map_put(&paths, basename(file), strlen(basename(file))));

		*path = *path && strcmp(*path, file) != 0 ? "" : file;
	}
	for (size_t i = 0; i < count; i++) {
		struct rt_function function = rt_profile_function(profile, hot[i].function);
		const char *name = basename(function.file);
		int length =
			asprintf(&lines[i], function.line ? "%s:%u" : "?",
				 **rt_map_find(&paths, name, strlen(name)) ? name : function.file,
				 function.line);

		cli_allocated(length < 0 ? NULL : lines[i]);
		width = length <= MAX_LINE_WIDTH ? MAX(width, length) : width;
	}
	rt_dict_free(&paths.dict);
	return width;
}

size_t cli_print_hottest(FILE *out, const struct rt_profile *profile, enum rt_grouping by,
			 size_t rows, bool by_total)
{
	size_t count;
	struct rt_hot *hot = cli_allocated(rt_profile_hottest(profile, by, &count));
	char **lines = cli_allocated(calloc(count + 1, sizeof(*lines)));
	int digits = cli_weight_width(profile), width, line_width;

	if (by_total)
		qsort(hot, count, sizeof(*hot), larger_total_first);
	rows = MIN(rows, count);
	width = module_width(profile, hot, rows);
	line_width = by == RT_BY_LINE ? spell_lines(profile, hot, rows, lines) : 0;
	fprintf(out, "%7s %7s %*s  %-*s  ", "Self", "Total", digits,
		rt_profile_figure_type(profile)->heading, width, "Module");
	if (by == RT_BY_LINE)
		fprintf(out, "%-*s  ", line_width, "Line");
	fputs(by == RT_BY_FILE ? "File\n" : "Function\n", out);
	for (size_t i = 0; i < rows; i++) {
		struct rt_function function = rt_profile_function(profile, hot[i].function);
		const char *name = rt_short_name(function.name);

		cli_print_shares(out, profile, &hot[i]);
		if (by == RT_BY_LINE)
			rt_put_line(out, "%-*s  %-*s  %s%s", width, function.module, line_width,
				    lines[i], name, function.inlined ? CLI_INLINED : "");
		else
			rt_put_line(out, "%-*s  %s", width, function.module,
				    by == RT_BY_FUNCTION ? name
				    : function.line	 ? function.file
							 : "?");
		free(lines[i]);
	}
	free(lines);
	free(hot);
	return count;
}
