// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "user/cli/cli.h"
#include "user/cli/input.h"

#define DEFAULT_ROWS 30
#define MAX_MODULE_WIDTH 28

static const char help[] =
	"Usage: ringtrace report [-n ROWS] [--profile PROFILE] FILE\n"
	"\n"
	"Lists the functions with the most CPU samples. Self is the share spent in the\n"
	"function itself; total adds what it called. FILE may be -.\n"
	"\n"
	"  -n, --top ROWS         how many functions (default 30; 0 for all)\n"
	"      --profile PROFILE  cpu (the default): CPU samples\n"
	"                         off-cpu: nanoseconds spent blocked\n";

static size_t parse_rows(const char *text)
{
	char *end;
	long long rows = strtoll(text, &end, 10);

	if (end == text || *end || rows < 0)
		exit(cli_wrong_call("report", "--top takes a number of rows, not '%s'", text));
	return rows ? (size_t)rows : SIZE_MAX;
}

static int module_width(const struct rt_profile *profile, const struct rt_hot *hot, size_t count)
{
	size_t width = strlen("Module");

	for (size_t i = 0; i < count; i++)
		width = MAX(width, strlen(rt_profile_function(profile, hot[i].function).module));
	return (int)MIN(width, MAX_MODULE_WIDTH);
}

static void print_hottest(const struct rt_profile *profile, size_t rows)
{
	size_t count;
	struct rt_hot *hot = cli_allocated(rt_profile_hottest(profile, &count));
	int width = module_width(profile, hot, MIN(rows, count));
	double percent = 100 / (double)profile->weight;
	bool cpu = profile->kind == RT_PROFILE_CPU;
	int digits = MAX(11, (int)strlen(cli_count(hot->self)));

	printf("\n%7s %7s %*s  %-*s  %s\n", "Self", "Total", digits,
	       cpu ? "Samples" : "Nanoseconds", width, "Module", "Function");
	for (size_t i = 0; i < MIN(rows, count); i++) {
		struct rt_function function = rt_profile_function(profile, hot[i].function);

		printf("%6.1f%% %6.1f%% %*s  ", (double)hot[i].self * percent,
		       (double)hot[i].total * percent, digits, cli_count(hot[i].self));
		cli_put_text(stdout, function.module);
		printf("%*s  ", MAX(width - (int)strlen(function.module), 0), "");
		cli_put_text(stdout, function.name);
		putchar('\n');
	}
	if (count > rows)
		printf("... and %s more; -n 0 lists all\n", cli_count(count - rows));
	free(hot);
}

static void print_report(const struct rt_trace *trace, const struct rt_profile *profile,
			 size_t rows)
{
	const struct nt_read_status *status = &trace->inputs[0]->status;

	if (!profile->weight)
		printf("This trace has %s.\n", cli_profile_lack(profile));
	else if (profile->kind == RT_PROFILE_OFF_CPU)
		printf("%s ns off the CPU\n", cli_count(profile->weight));
	else
		printf("%s CPU sample%s\n", cli_count(profile->weight),
		       profile->weight == 1 ? "" : "s");
	if (status->lost)
		printf("Events and samples lost: %s\n", cli_count(status->lost));
	if (status->ending != NT_COMPLETE)
		puts("The trace is incomplete.");
	if (profile->weight)
		print_hottest(profile, rows);
}

int cli_report(int argc, char **argv)
{
	static const struct option options[] = { { "top", required_argument, NULL, 'n' },
						 { "profile", required_argument, NULL, 'P' },
						 { 0 } };
	enum rt_profile_kind kind = RT_PROFILE_CPU;
	size_t rows = DEFAULT_ROWS;
	struct rt_profile profile;
	struct rt_trace trace = { 0 };
	int option;

	while ((option = cli_option(argc, argv, "n:", options, help)) != -1) {
		if (option == 'n')
			rows = parse_rows(optarg);
		else
			kind = cli_profile_kind("report", optarg);
	}
	if (cli_input_open(&trace, (char *[]){ (char *)cli_only_file(argc, argv), NULL }))
		return CLI_FAILED;
	rt_profile_init(&profile, kind);
	rt_profile_read(&profile, &trace);
	print_report(&trace, &profile, rows);
	rt_profile_free(&profile);
	return cli_input_close(&trace);
}
