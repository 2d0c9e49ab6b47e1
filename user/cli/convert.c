// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/analysis/format.h"
#include "user/cli/cli.h"
#include "user/cli/input.h"

static const char help[] =
	"Usage: ringtrace convert FILE... --format FORMAT [--profile PROFILE] [-o OUT]\n"
	"\n"
	"Writes the profile of one or more traces, summed, in another format. FILE may be -.\n"
	"\n"
	"  -f, --format FORMAT    folded: a line for each stack, for flame graph tools\n"
	"      --profile PROFILE  cpu (the default): CPU samples\n"
	"                         off-cpu: nanoseconds spent blocked\n"
	"  -o, --output OUT       instead of standard output\n";

void cli_write_folded(FILE *out, const struct rt_profile *profile);
__attribute__((weak)) int rt_export_folded(FILE *out, const struct rt_conversion *conversion)
{
	rt_profile_read(conversion->profile, conversion->trace);
	cli_write_folded(out, conversion->profile);
	return 0;
}
__attribute__((weak)) void cli_write_folded(FILE *out, const struct rt_profile *profile);
__attribute__((weak)) rt_format_fn rt_export_speedscope, rt_export_pprof, rt_export_chrome,
	rt_export_nettrace, rt_export_nettrace4, rt_write_page;

static const struct format {
	const char *name;
	rt_format_fn *write;
} formats[] = {
	{ "folded", rt_export_folded },		{ "html", rt_write_page },
	{ "speedscope", rt_export_speedscope }, { "pprof", rt_export_pprof },
	{ "chrome", rt_export_chrome },		{ "nettrace", rt_export_nettrace },
	{ "nettrace4", rt_export_nettrace4 },
};

struct request {
	const struct format *format;
	enum rt_profile_kind profile;
	const char *output; /* NULL for standard output */
	char **files;	    /* ends with NULL */
};

static const struct format *find_format(const char *name)
{
	for (size_t i = 0; i < sizeof(formats) / sizeof(*formats); i++)
		if (!strcasecmp(name, formats[i].name) && formats[i].write)
			return &formats[i];
	exit(cli_wrong_call("convert", "unknown format '%s'; there is: folded", name));
}

static struct request parse(int argc, char **argv)
{
	static const struct option options[] = { { "format", required_argument, NULL, 'f' },
						 { "profile", required_argument, NULL, 'P' },
						 { "output", required_argument, NULL, 'o' },
						 { 0 } };
	struct request request = { 0 };
	int option;

	while ((option = cli_option(argc, argv, "f:o:", options, help)) != -1) {
		if (option == 'f')
			request.format = find_format(optarg);
		else if (option == 'o')
			request.output = strcmp(optarg, "-") != 0 ? optarg : NULL;
		else
			request.profile = cli_profile_kind("convert", optarg);
	}
	if (optind == argc)
		exit(cli_wrong_call("convert", "convert needs a trace file"));
	if (!request.format)
		exit(cli_wrong_call("convert", "convert needs a format, such as --format folded"));
	request.files = argv + optind;
	return request;
}

static bool overwrites_input(const struct request *request)
{
	struct stat out, in;

	if (!request->output || stat(request->output, &out) || !S_ISREG(out.st_mode))
		return false;
	for (char **file = request->files; *file; file++)
		if (!(strcmp(*file, "-") != 0 ? stat(*file, &in) : fstat(STDIN_FILENO, &in)) &&
		    in.st_dev == out.st_dev && in.st_ino == out.st_ino)
			return true;
	return false;
}

static int write_output(const struct request *request, const struct rt_conversion *conversion)
{
	FILE *out = request->output ? fopen(request->output, "we") : stdout;
	bool failed;
	int err;

	if (!out)
		return cli_fail("%s: %s", request->output, strerror(errno));
	err = request->format->write(out, conversion);
	failed = ferror(out);
	if (request->output && (fclose(out) || failed))
		return cli_fail("%s: %s", request->output, strerror(errno));
	return err ? cli_fail("cannot convert: %s", strerror(-err)) : CLI_OK;
}

/* A damaged trace still gives what is sound. One that cannot be opened leaves the output alone. */
static int convert(const struct request *request, struct rt_profile *profile)
{
	struct rt_trace trace = { 0 };
	struct rt_conversion conversion = { &trace, profile, NULL, basename(*request->files) };
	int status;

	if (cli_input_open(&trace, request->files))
		return CLI_FAILED;
	status = write_output(request, &conversion);
	if (!profile->weight)
		cli_warn("%s", cli_profile_lack(profile));
	return cli_input_close(&trace) | status;
}

int cli_convert(int argc, char **argv)
{
	struct request request = parse(argc, argv);
	struct rt_profile profile;
	int status;

	if (overwrites_input(&request))
		return cli_wrong_call("convert", "the output %s is also an input", request.output);
	rt_profile_init(&profile, request.profile);
	status = convert(&request, &profile);
	rt_profile_free(&profile);
	return status;
}
