// SPDX-License-Identifier: MIT
#include "user/tools/cli/report/report.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "user/base/strview.h"

#define DEFAULT_ROWS 30
#define DEFAULT_SLOWEST 10
#define DEFAULT_LEAST 0.5

static const char help[] =
	"Usage: ringtrace report [OPTION...] FILE...\n"
	"\n"
	"Lists the functions with the most CPU samples. Self is the share spent in the\n"
	"function itself; total adds what it called. FILE may be -.\n"
	"\n"
	"      --tree             the call tree instead\n"
	"      --callers FUNCTION what called a function; part of its name will do\n"
	"      --source FUNCTION  its source, with the share of each line\n"
	"      --diff OLD         what grew and what shrank since the trace OLD\n"
	"      --spans            how long spans took, by name, and the slowest ones\n"
	"      --heap             a heap graph's objects and bytes, by type\n"
	"      --by KEY           count by function (the default), line or file\n"
	"      --source-dir DIR   where the sources are now; may be repeated\n"
	"  -n, --top ROWS         how many functions in a list (default 30; 0 for all)\n"
	"      --sort KEY         the list by self (the default) or total\n"
	"      --min PERCENT      the smallest branch of a tree (default 0.5)\n" CLI_PROFILE_HELP
		CLI_FILTER_HELP CLI_SPAN_HELP;

struct request {
	struct cli_filter filter;
	enum rt_profile_kind kind;
	size_t rows;  /* 0 until it is given */
	double least; /* negative until it is given */
	bool by_total;
	bool sort_given, kind_given, by_given;
	bool tree;
	bool heap;
	bool spans;
	enum rt_grouping by;
	char *callers, *old, *source;
	char **source_dirs; /* ends with NULL */
};

static size_t parse_rows(const char *text)
{
	char *end;
	long long rows = strtoll(text, &end, 10);

	if (end == text || rt_strview(end).length || rows < 0)
		exit(cli_wrong_call("report", "--top takes a number of rows, not '%s'", text));
	return rows ? (size_t)rows : SIZE_MAX;
}

static double parse_percent(const char *text)
{
	char *end;
	double percent = strtod(text, &end);

	if (end == text || !rt_strview_in(rt_strview(end), ",%") ||
	    !(percent >= 0 && percent <= 100))
		exit(cli_wrong_call("report", "--min takes a percentage from 0 to 100, not '%s'",
				    text));
	return percent;
}

static enum rt_grouping parse_grouping(const char *text)
{
	static const char *const keys[] = { [RT_BY_FUNCTION] = "function,functions",
					    [RT_BY_LINE] = "line,lines",
					    [RT_BY_FILE] = "file,files" };

	for (size_t by = 0; by < sizeof(keys) / sizeof(*keys); by++)
		if (rt_strview_in(rt_strview(text), keys[by]))
			return by;
	exit(cli_wrong_call("report", "--by takes function, line or file, not '%s'", text));
}

static void add_source_dir(char **folders)
{
	struct stat folder;
	int error = stat(optarg, &folder) ? errno : S_ISDIR(folder.st_mode) ? 0 : ENOTDIR;

	if (error)
		exit(cli_wrong_call("report", "--source-dir %s: %s", optarg, strerror(error)));
	while (*folders)
		folders++;
	*folders = optarg;
}

static void take_once(char **value, const char *flag)
{
	if (*value)
		exit(cli_wrong_call("report", "%s can be given only once", flag));
	*value = optarg;
}

static void take_option(struct request *request, const char *option)
{
	if (cli_is(option, "--top")) {
		request->rows = parse_rows(optarg);
	} else if (cli_is(option, "--min")) {
		request->least = parse_percent(optarg);
	} else if (cli_is(option, "--sort")) {
		if (!rt_strview_in(rt_strview(optarg), "self,total"))
			exit(cli_wrong_call("report", "--sort takes self or total, not '%s'",
					    optarg));
		request->by_total = rt_strview_in(rt_strview(optarg), "total");
		request->sort_given = true;
	} else if (cli_is(option, "--tree")) {
		request->tree = true;
	} else if (cli_is(option, "--spans")) {
		request->spans = true;
	} else if (cli_is(option, "--heap")) {
		request->heap = true;
	} else if (cli_is(option, "--callers") || cli_is(option, "--source")) {
		if (!rt_strview(optarg).length)
			exit(cli_wrong_call("report", "%s takes a function's name", option));
		take_once(cli_is(option, "--source") ? &request->source : &request->callers,
			  option);
	} else if (cli_is(option, "--source-dir")) {
		add_source_dir(request->source_dirs);
	} else if (cli_is(option, "--by")) {
		request->by = parse_grouping(optarg);
		request->by_given = true;
	} else if (cli_is(option, "--diff")) {
		take_once(&request->old, "--diff");
	} else if (cli_is(option, "--profile")) {
		request->kind = cli_profile_kind("report", optarg);
		request->kind_given = true;
	}
}

/* Why the options do not go together, or NULL. */
static const char *find_conflict(const struct request *request)
{
	bool tree = request->tree || request->callers;

	if (request->spans && (request->old || tree || request->kind_given))
		return "--spans lists spans, not functions; --span NAME gives the profile of some";
	if (request->heap && (request->old || tree || request->kind_given || request->spans))
		return "--heap lists types, and goes with no other view";
	if (request->source && (request->old || tree || request->spans || request->heap ||
				request->by_given || request->sort_given || request->rows))
		return "--source lists a function's lines, and goes with no other view, nor with --by, --sort or -n";
	if (*request->source_dirs && !request->source)
		return "--source-dir is for --source FUNCTION";
	if (request->by_given && (request->spans || request->heap))
		return "--by is for profiles, not for --spans or --heap";
	if (request->by == RT_BY_FILE && tree)
		return "a tree is --by function or --by line";
	if (request->old && tree)
		return "--diff gives a list, not a tree; 'convert --format html --diff OLD' draws one";
	if (request->tree && request->callers)
		return "--tree and --callers are two trees; give one";
	if (request->sort_given && (tree || request->old || request->spans || request->heap))
		return "--sort is for the list of the hottest functions, and no other view";
	if (request->least >= 0 && !tree)
		return "--min is for --tree and --callers; -n shortens a list";
	if (tree && request->rows && request->rows != SIZE_MAX)
		return "-n is for lists; --min shortens a tree";
	return NULL;
}

static void parse(struct request *request, int argc, char **argv)
{
	const char *conflict;

	for (const char *option; (option = cli_filter_option(&request->filter, argc, argv, help));)
		take_option(request, option);
	conflict = find_conflict(request);
	if (conflict)
		exit(cli_wrong_call("report", "%s", conflict));
	if (request->least < 0)
		request->least = request->rows == SIZE_MAX ? 0 : DEFAULT_LEAST;
}

static const char *title_of(const struct rt_profile *profile, uint64_t weight)
{
	return weight == profile->period && !profile->mixed
		       ? "CPU sample"
		       : rt_profile_figure_type(profile)->title;
}

static void print_cut(const struct rt_profile *profile, uint64_t weight, const char *why)
{
	if (weight)
		printf("Stacks were cut short in %s %s (%.1f%%), %s; Total misses their outer callers.\n",
		       cli_figure(profile, weight), title_of(profile, weight),
		       cli_share(profile, weight), why);
}

static void print_summary(const struct rt_trace *trace, const struct rt_profile *profile,
			  const struct rt_profile *old)
{
	if (!profile->weight) {
		printf("This trace has %s.", cli_profile_lack(trace, profile));
	} else {
		if (profile->mixed)
			printf("%s CPU samples, each weighed by its period: ",
			       cli_count(profile->samples));
		printf("%s %s", cli_figure(profile, profile->weight),
		       title_of(profile, profile->weight));
		if (old->weight)
			printf("; the old trace has %s (%+.1f%%)", cli_figure(old, old->weight),
			       cli_share(old, profile->weight) - 100);
	}
	putchar('\n');
	if (rt_is_rough(profile->weight, profile->variance))
		printf("That estimate rests on only %s sample%s.\n", cli_count(profile->samples),
		       profile->samples == 1 ? "" : "s");
	if (trace->lost)
		printf("Events and samples lost: %s. They were dropped while recording, and are missing here.\n",
		       cli_count(trace->lost));
	print_cut(profile, profile->truncated, "truncated as too deep or too large to copy");
	print_cut(profile, profile->broken, "broken where no caller was found");
	if (profile->unsampled)
		printf("The sampler missed %.1f%% of the CPU time, which shows as [unsampled].\n",
		       cli_share(profile, profile->unsampled));
	if (!rt_trace_complete(trace))
		puts("The trace is incomplete.");
	if (profile->weight && trace->waits_sampled)
		puts(".NET samples every thread, so time spent waiting counts too. --no-waiting leaves it out.");
	if (trace->pauses.count)
		printf("GC pauses: %s, of %.1f ms in all; the longest took %.1f ms.\n",
		       cli_count(trace->pauses.count), (double)trace->pauses.total / RT_MS,
		       (double)trace->pauses.longest / RT_MS);
}

static int print_function(const struct request *request, const struct rt_profile *profile)
{
	bool *wanted =
		cli_find_function(profile, request->source ?: request->callers, request->source);
	int status = wanted ? CLI_OK : CLI_FAILED;

	if (wanted && request->source)
		status = cli_print_source(profile, wanted, request->source_dirs);
	else if (wanted)
		cli_print_tree(profile, wanted, request->least);
	free(wanted);
	return status;
}

static int print_view(const struct request *request, const struct rt_profile *profile,
		      const struct rt_profile *old)
{
	size_t rows = request->rows ?: DEFAULT_ROWS;

	putchar('\n');
	if (request->callers || request->source)
		return print_function(request, profile);
	if (request->tree) {
		cli_print_tree(profile, NULL, request->least);
	} else if (request->old) {
		cli_print_diff(old, profile, request->by, rows);
	} else {
		cli_print_more(
			cli_print_hottest(stdout, profile, request->by, rows, request->by_total),
			rows);
		if (request->by == RT_BY_FUNCTION)
			cli_print_standard_callers(profile, rows);
	}
	return CLI_OK;
}

static int report_profile(const struct request *request, struct rt_trace *trace,
			  struct rt_profile *old)
{
	struct rt_profile profile = { .kind = request->kind,
				      .stacks.by_line = old->stacks.by_line };
	int status = CLI_OK;

	trace->timed = request->old || trace->input_count > 1;
	trace->may_spool = true;
	rt_profile_read(&profile, trace);
	if (request->old && rt_profile_match(&profile, old))
		cli_allocated(NULL);
	cli_line_hide();
	if (!cli_range_missed(trace))
		print_summary(trace, &profile, old);
	if (profile.weight) {
		cli_print_unnamed(&profile,
				  trace->input_count == 1 && !trace->inputs[0]->piped
					  ? trace->inputs[0]->name
					  : "FILE",
				  request->by != RT_BY_FUNCTION);
		status = print_view(request, &profile, old);
	}
	cli_explain_estimates();
	rt_profile_free(&profile);
	return status;
}

static int report(const struct request *request, char **paths, struct rt_profile *old)
{
	struct rt_trace trace = { .unnamed = request->spans || request->heap };
	int status =
		request->old ? cli_input_baseline(old, &request->filter, request->old) : CLI_OK;

	if ((request->old && !old->weight) || cli_input_open(&trace, &request->filter, paths))
		return CLI_FAILED;
	if (request->spans)
		status = cli_report_spans(&trace, request->rows ?: DEFAULT_ROWS,
					  request->rows ?: DEFAULT_SLOWEST);
	else if (request->heap)
		cli_report_heap(&trace, request->rows ?: DEFAULT_ROWS);
	else
		status |= report_profile(request, &trace, old);
	return cli_input_close(&trace) | status;
}

int cli_report(int argc, char **argv)
{
	struct request request = { .least = -1,
				   .source_dirs = cli_allocated(calloc(argc, sizeof(char *))) };
	struct rt_profile old = { 0 };
	int status;

	parse(&request, argc, argv);
	old.kind = request.kind;
	old.stacks.by_line = request.source || request.by != RT_BY_FUNCTION;
	status = report(&request, argv + optind, &old);
	rt_profile_free(&old);
	free(request.source_dirs);
	return status;
}
