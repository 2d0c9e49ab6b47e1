// SPDX-License-Identifier: MIT
/* `ringtrace convert`: chooses a format, and hands it the trace. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "user/base/strview.h"
#include "user/tools/cli/input/input.h"
#include "user/tools/cli/result.h"
#include "user/tools/viewer/page.h"
#include "user/trace/export/export.h"

static const char help[] =
	"Usage: ringtrace convert FILE... [--format FORMAT] [-o OUT] [OPTION...]\n"
	"\n"
	"Writes a trace in another format. FILE may be -.\n"
	"\n"
	"  -f, --format FORMAT    needed unless OUT has one of these endings:\n"
	"        html               a flame graph and timeline in one page   .html\n"
	"        folded             a line for each stack                    .folded\n"
	"        speedscope         for speedscope                           .speedscope.json\n"
	"        pprof              for go tool pprof                        .pprof, .pb.gz\n"
	"        chrome             for Perfetto, with the events            .chrome.json\n"
	"        nettrace           a subset, or several files as one        .nettrace\n"
	"        nettrace4          likewise, for older .NET tools\n"
	"  -o, --output OUT       instead of standard output\n"
	"      --arguments        html and chrome: keep the arguments of command lines\n"
	"      --diff OLD         html: compare with the trace OLD\n" CLI_PROFILE_HELP
		CLI_FILTER_HELP CLI_SPAN_HELP;

enum {
	READABLE = 1, /* on a terminal */
	EVENTS = 2,   /* is of use without samples */
	COMPARES = 4,
	UNITLESS = 8,  /* does not say what its weights are */
	COMMANDS = 16, /* can hold command lines */
	TRACE = 32,
};

static const struct format {
	const char *name;
	rt_format_fn *write;
	const char *endings;
	unsigned traits;
} formats[] = {
	{ "html", rt_write_page, "*.html,*.htm", COMPARES | COMMANDS },
	{ "folded", rt_export_folded, "*.folded,*.collapsed", READABLE | UNITLESS },
	{ "speedscope", rt_export_speedscope, "*speedscope.json,*.speedscope", READABLE },
	{ "pprof", rt_export_pprof, "*.pprof,*.pb.gz", 0 },
	{ "chrome", rt_export_chrome, "*chrome.json,*chromium.json,*perfetto.json",
	  READABLE | EVENTS | COMMANDS },
	{ "nettrace", rt_export_nettrace, "*.nettrace,*.nettrace.zst", EVENTS | COMMANDS | TRACE },
	{ "nettrace4", rt_export_nettrace4, "", EVENTS | COMMANDS | TRACE },
	{ 0 },
};

struct request {
	const struct format *format;
	struct cli_filter filter;
	struct rt_trace trace;
	struct rt_profile profile, baseline;
	struct rt_conversion conversion; /* of those */
	const char *output;		 /* NULL for standard output */
	char *old;
	char **files; /* ends with NULL */
};

static const struct format *format_by_name(const char *name)
{
	char names[128] = "";

	for (const struct format *format = formats; format->name; format++) {
		if (rt_strview_in(rt_strview(name), format->name))
			return format;
		snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s%s",
			 *names ? ", " : "", format->name);
	}
	exit(cli_wrong_call("convert", "unknown format '%s'; there are: %s", name, names));
}

static const struct format *format_by_ending(const char *path)
{
	for (const struct format *format = formats; path && format->name; format++)
		if (rt_strview_any_matches(format->endings, path))
			return format;
	exit(cli_wrong_call("convert", "convert needs a format, such as %s",
			    path && rt_strview_matches(rt_strview("*.json"), path)
				    ? "--format speedscope or --format chrome"
				    : "--format html or --format folded"));
}

static void parse(struct request *request, int argc, char **argv)
{
	for (const char *option;
	     (option = cli_filter_option(&request->filter, argc, argv, help));) {
		if (cli_is(option, "--format"))
			request->format = format_by_name(optarg);
		else if (cli_is(option, "--output"))
			request->output = strcmp(optarg, "-") != 0 ? optarg : NULL;
		else if (cli_is(option, "--arguments"))
			request->conversion.arguments = true;
		else if (cli_is(option, "--diff") && request->old)
			exit(cli_wrong_call("convert", "--diff can be given only once"));
		else if (cli_is(option, "--diff"))
			request->old = optarg;
		else
			request->profile.kind = cli_profile_kind("convert", optarg);
		request->conversion.profile_alone |= cli_is(option, "--profile");
	}
	request->format = request->format ?: format_by_ending(request->output);
	request->files = argv + optind;
	if (request->old && !(request->format->traits & COMPARES))
		exit(cli_wrong_call("convert",
				    "--diff is for --format html, and for 'ringtrace report'"));
	if (request->filter.rest.no_inline && request->format->write == rt_export_nettrace)
		exit(cli_wrong_call(
			"convert",
			"a copy keeps its inlined calls; give --no-inline when it is read"));
	if (request->conversion.arguments && !(request->format->traits & COMMANDS))
		exit(cli_wrong_call("convert",
				    "%s holds no command lines; --arguments is for html and chrome",
				    request->format->name));
}

static int write_format(const struct request *request, FILE *out)
{
	const struct rt_conversion *conversion = &request->conversion;
	const struct format *format = request->format;
	int err = format->write(out, conversion);

	if (err)
		return cli_fail(
			"cannot write %s: %s", format->name,
			err == -E2BIG
				? "the trace is past its limits; take a part with --from, --to or --pid"
				: strerror(-err));
	if (cli_range_missed(conversion->trace))
		return CLI_FAILED;
	if (!conversion->profile->weight && !(format->traits & EVENTS))
		cli_warn("%s", cli_profile_lack(conversion->trace, conversion->profile));
	if (conversion->profile->mixed && format->traits & UNITLESS)
		cli_note("the samples are of different rates, so the weights are nanoseconds");
	return CLI_OK;
}

static int write_output(const struct request *request)
{
	const struct format *format = request->format;
	struct cli_result result = { "convert", request->output, request->old,
				     format->traits & READABLE ? NULL : format->name,
				     .is_trace = format->traits & TRACE };

	return cli_result_open(&result, &request->trace)
		       ?: cli_result_close(&result, write_format(request, result.out));
}

/* A damaged trace still gives what is sound. One that cannot be opened leaves the output alone. */
static int convert(struct request *request)
{
	struct rt_conversion *conversion = &request->conversion;
	int status = CLI_OK, written;

	if (request->old) {
		conversion->baseline = &request->baseline;
		conversion->baseline->kind = request->profile.kind;
		conversion->baseline_title = basename(request->old);
		status = cli_input_baseline(conversion->baseline, &request->filter, request->old);
	}
	if ((request->old && !request->baseline.weight) ||
	    cli_input_open(&request->trace, &request->filter, request->files))
		return CLI_FAILED;
	conversion->title = basename(request->trace.inputs[0]->name);
	written = write_output(request);
	status |= cli_input_close(&request->trace);
	return written ?: status;
}

int cli_convert(int argc, char **argv)
{
	struct request request = { .trace.timed = true,
				   .conversion = { &request.trace, .profile = &request.profile } };
	int status;

	parse(&request, argc, argv);
	status = convert(&request);
	rt_profile_free(&request.profile);
	rt_profile_free(&request.baseline);
	return status;
}
