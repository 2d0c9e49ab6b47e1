/* SPDX-License-Identifier: MIT */
/* The views of `ringtrace report`. Each takes a profile that is not empty. */
#pragma once

#include "user/tools/cli/input/input.h"
#include "user/trace/model/hot.h"
#include "user/trace/model/short_name.h"

#define CLI_INLINED " [inlined]"

static inline double cli_share(const struct rt_profile *profile, uint64_t weight)
{
	return 100 * (double)weight / (double)profile->weight;
}

/* As cli_count(). */
#define cli_figure(profile, weight) cli_count(rt_profile_figure(profile, weight))

/* table.c */

/* As cli_figure(), after a ~ if it is rough. */
#define cli_estimate(profile, weight, variance) \
	cli_format_estimate((char[33]){ 0 }, profile, weight, variance)
const char *cli_format_estimate(char text[33], const struct rt_profile *profile, uint64_t weight,
				double variance);
/* Says what ~ means, if one was printed. */
void cli_explain_estimates(void);
/* Of a column of weights. */
int cli_weight_width(const struct rt_profile *profile);
/* The first three columns of a row. */
void cli_print_shares(FILE *out, const struct rt_profile *profile, const struct rt_hot *hot);
/* Ends a list of @count, of which at most @rows were printed. */
void cli_print_more(size_t count, size_t rows);
/* A heading and up to @rows of the hottest groups. Returns how many there are in all. */
size_t cli_print_hottest(FILE *out, const struct rt_profile *profile, enum rt_grouping by,
			 size_t rows, bool by_total);

/* find.c */

/*
 * For each function, whether its name is the one that is most like @typed. With @namesakes, that
 * may be several, which differ only in namespace or template arguments. The caller
 * frees it; NULL after a message.
 */
bool *cli_find_function(const struct rt_profile *profile, const char *typed, bool namesakes);

/* tree.c */

/*
 * The call tree or, with @callees, the callers of the functions that are true in it. Branches under
 * @least percent of its root are summed up.
 */
void cli_print_tree(const struct rt_profile *profile, const bool *callees, double least);

/* diff.c */

void cli_print_diff(const struct rt_profile *old, const struct rt_profile *new, enum rt_grouping by,
		    size_t rows);

/* source.c */

/* Of the functions that are true in @wanted. @folders ends with NULL. Returns an exit status. */
int cli_print_source(const struct rt_profile *profile, const bool *wanted, char *const *folders);

/* standard.c */

/* If the standard library has much of the weight, prints up to @rows of its callers. */
void cli_print_standard_callers(const struct rt_profile *profile, size_t rows);

/* unnamed.c */

/* Says which modules lack symbols, or the @lines that are wanted, in the trace at @path. */
void cli_print_unnamed(const struct rt_profile *profile, const char *path, bool lines);

/* spans.c and heap.c, which read the trace themselves */

/* Returns an exit status. */
int cli_report_spans(struct rt_trace *trace, size_t rows, size_t slowest);
void cli_report_heap(struct rt_trace *trace, size_t rows);
