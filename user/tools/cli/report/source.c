// SPDX-License-Identifier: MIT
/* `ringtrace report --source`: a function's source, with the shares of its lines. */
#include <stdlib.h>
#include <sys/param.h>

#include "user/tools/cli/report/report.h"
#include "user/tools/cli/report/source_file.h"

#define CONTEXT 5 /* lines on each side of one that has weight */
#define TAB_WIDTH 8
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* One that has weight. */
struct line {
	struct rt_function place;
	struct rt_hot sum;
};

struct listing {
	const struct rt_profile *profile;
	char *const *folders;
	bool *wanted; /* by function; with the lambdas within those that were asked for */
	rt_vector(struct line) lines; /* by file and number */
};

/* A lambda or a closure is named for the function that it is written in; "$_" is clang's. */
static bool is_within(const char *name, const char *outer)
{
	size_t length = strlen(outer);

	return !strncmp(name, outer, length) && strchr(":(", name[length]) &&
	       (strstr(name + length, "::{") || strstr(name + length, "::$_"));
}

static void choose_functions(struct listing *listing, const bool *asked)
{
	const struct rt_profile *profile = listing->profile;
	size_t count;
	struct rt_hot *hot = cli_allocated(rt_profile_hottest(profile, RT_BY_FUNCTION, &count));

	for (size_t i = 0; i < count; i++) {
		const char *name = rt_profile_function(profile, hot[i].function).name;

		for (size_t j = 0; asked[hot[i].function] && j < count; j++)
			listing->wanted[hot[j].function] |=
				i == j ||
				is_within(rt_profile_function(profile, hot[j].function).name, name);
	}
	printf("%7s %7s %*s  Function\n", "Self", "Total", cli_weight_width(profile),
	       rt_profile_figure_type(profile)->heading);
	for (size_t i = 0; i < count; i++)
		if (listing->wanted[hot[i].function]) {
			cli_print_shares(stdout, profile, &hot[i]);
			rt_put_line(
				stdout, "%s",
				rt_short_name(rt_profile_function(profile, hot[i].function).name));
		}
	for (uint32_t i = 0; i < profile->stacks.functions.count; i++)
		listing->wanted[i] = listing->wanted[rt_profile_function(profile, i).base];
	free(hot);
}

static int by_place(const void *left, const void *right)
{
	const struct line *a = left, *b = right;

	return strcmp(a->place.file, b->place.file) ?: RT_ORDER(a->place.line, b->place.line);
}

static void sum_lines(struct listing *listing)
{
	const struct rt_profile *profile = listing->profile;
	uint32_t count = profile->stacks.functions.count;
	uint32_t *group_of = cli_allocated(rt_profile_groups(profile, RT_BY_LINE));
	struct rt_hot *sums = cli_allocated(calloc(count + 1, sizeof(*sums)));

	for (uint32_t i = 0; i < count; i++)
		group_of[i] = listing->wanted[i] && rt_profile_function(profile, i).line
				      ? group_of[i]
				      : count;
	rt_profile_sum(profile, group_of, sums);
	for (uint32_t i = 0; i < count; i++) {
		if (group_of[i] == count || !sums[group_of[i]].total)
			continue;
		*(struct line *)cli_allocated(rt_extend(&listing->lines, 1)) =
			(struct line){ rt_profile_function(profile, i), sums[group_of[i]] };
		sums[group_of[i]].total = 0;
	}
	rt_sort(&listing->lines, by_place);
	free(sums);
	free(group_of);
}

/* Several builds may be in one profile, and the source must be that of them all. */
static enum cli_source_age compare_builds(const struct listing *listing, const char *file,
					  const struct cli_source *source)
{
	enum cli_source_age worst = CLI_SOURCE_AS_BUILT, age;
	const struct rt_file_stamp *last = NULL;

	for (uint32_t i = 0; i < listing->profile->stacks.functions.count; i++) {
		struct rt_function function = rt_profile_function(listing->profile, i);

		if (!listing->wanted[i] || function.stamp == last ||
		    strcmp(function.file, file) != 0 || !function.line)
			continue;
		last = function.stamp;
		age = cli_source_compare(source, last);
		worst = MAX(worst, age);
	}
	return worst;
}

/* Takes the next line from @text. */
static struct rt_cursor take_line(struct rt_cursor *text)
{
	size_t left = rt_cursor_left(text);
	const uint8_t *start = text->at, *end = left ? memchr(start, '\n', left) : NULL;
	size_t length = end ? (size_t)(end - start) : left;

	rt_take(text, length + (end != NULL));
	return rt_cursor(start, length - (length && start[length - 1] == '\r'));
}

static uint64_t count_lines(struct rt_cursor text)
{
	uint64_t count = 0;

	for (; rt_cursor_left(&text); count++)
		take_line(&text);
	return count;
}

static void print_text(struct rt_cursor line)
{
	struct rt_buffer text = { 0 };

	for (size_t i = 0; i < rt_cursor_left(&line); i++)
		if (line.at[i] == '\t')
			rt_put(&text, "        ", TAB_WIDTH - text.size % TAB_WIDTH);
		else if (!line.at[i])
			rt_put(&text, "\\x00", 4);
		else
			rt_put(&text, &line.at[i], 1);
	rt_put_line(stdout, "%s%.*s", text.size ? "  " : "", (int)text.size,
		    text.size ? (char *)text.data : "");
	rt_buffer_free(&text);
}

/* The lines up to @end are of one file. Its @text may be empty, or too short. */
static void print_lines(const struct rt_profile *profile, const struct line *next,
			const struct line *end, struct rt_cursor text)
{
	uint64_t shown = 0, until = 0; /* the last line that was printed, and that will be */

	printf("%7s %7s %*s  %6s\n", "Self", "Total", cli_weight_width(profile),
	       rt_profile_figure_type(profile)->heading, "Line");
	for (uint64_t number = 1; next < end || (number <= until && rt_cursor_left(&text));
	     number++) {
		struct rt_cursor line;
		uint64_t head = next < end ? next->place.function_line : 0;

		if (!rt_cursor_left(&text))
			number = next->place.line;
		line = take_line(&text);
		if (number > until && number != head &&
		    (number + CONTEXT < next->place.line ||
		     (number < head && head <= next->place.line)))
			continue;
		if (shown && number > shown + 1)
			printf("%*s\n", cli_weight_width(profile) + 24, "...");
		shown = number;
		if (next < end && number == next->place.line) {
			cli_print_shares(stdout, profile, &next++->sum);
			until = number + CONTEXT;
		} else {
			printf("%*s", cli_weight_width(profile) + 18, "");
		}
		printf("%6u", (uint32_t)number);
		print_text(line);
		if (rt_cursor_left(&line) &&
		    *line.at == '}') /* the function's end, in most styles */
			until = number;
	}
}

static void print_file(const struct listing *listing, const struct line *first,
		       const struct line *end)
{
	const char *file = first->place.file;
	struct cli_source source = { 0 };
	int err = cli_source_read(&source, file, listing->folders);
	struct rt_cursor text =
		rt_cursor(source.text.data ?: (const uint8_t *)"", source.text.size);
	enum cli_source_age age =
		err ? CLI_SOURCE_AS_BUILT : compare_builds(listing, file, &source);

	putchar('\n');
	rt_put_line(stdout, "%s", err ? file : source.path);
	if (err)
		printf("This file cannot be read: %s. --source-dir DIR says where the sources are.\n",
		       err == -EINVAL ? "Not a regular file" : strerror(-err));
	else if (age == CLI_SOURCE_DIFFERS || count_lines(text) < end[-1].place.line)
		puts("This file differs from the one that was built, so the shares may stand at the wrong lines.");
	else if (age == CLI_SOURCE_NEWER)
		puts("This file is newer than the binary. If it has changed, the shares may stand at the wrong lines.");
	if (source.text.size >= 3 && !memcmp(text.at, BYTE_ORDER_MARK, 3))
		rt_take(&text, 3);
	print_lines(listing->profile, first, end, text);
	rt_buffer_free(&source.text);
}

/* Either the @file alone, or all others. */
static void print_files(const struct listing *listing, const char *file, bool alone)
{
	const struct line *first = listing->lines.items;

	rt_each(line, &listing->lines) {
		if (line != rt_last(&listing->lines) &&
		    !strcmp(line->place.file, line[1].place.file))
			continue;
		if (!strcmp(line->place.file, file) == alone)
			print_file(listing, first, line + 1);
		first = line + 1;
	}
}

int cli_print_source(const struct rt_profile *profile, const bool *wanted, char *const *folders)
{
	struct listing listing = { profile, folders,
				   .wanted = cli_allocated(
					   calloc(profile->stacks.functions.count, sizeof(bool))) };
	const struct line *hottest = NULL;

	choose_functions(&listing, wanted);
	sum_lines(&listing);
	rt_each(line, &listing.lines)
		hottest = hottest && hottest->sum.total >= line->sum.total ? hottest : line;
	if (hottest) {
		print_files(&listing, hottest->place.file, true);
		print_files(&listing, hottest->place.file, false);
	}
	rt_vector_free(&listing.lines);
	free(listing.wanted);
	fflush(stdout);
	return hottest ? CLI_OK
		       : cli_fail(
				 "the trace has no lines of that function; build it with -g, or give 'ringtrace symbolize' its debug file");
}
