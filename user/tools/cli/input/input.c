// SPDX-License-Identifier: MIT
#include "user/tools/cli/input/input.h"

#include <errno.h>
#include <fts.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/base/strview.h"
#include "user/trace/model/span_filter.h"

#define TRACES "*.nettrace,*.nettrace.zst,*.netperf,*.netperf.zst"

static int add_file(struct rt_trace *trace, const char *path)
{
	static bool stdin_taken;
	bool piped = !strcmp(path, "-");
	const struct rt_input *input;

	if (piped && isatty(STDIN_FILENO))
		return cli_fail("standard input is a terminal; pipe a trace in, or name a file");
	if (piped && stdin_taken)
		return cli_fail("standard input can be read only once");
	stdin_taken |= piped;
	input = cli_allocated((void *)rt_trace_add(trace, path));
	if (input->status.ending == NT_REFUSED)
		return cli_fail("%s: %s", input->name, input->status.cause);
	return CLI_OK;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strverscmp((*a)->fts_name, (*b)->fts_name);
}

/*
 * A file in it that cannot be read spoils only itself, and is told of at the end. One that cannot
 * even be examined may have been compressed since it was listed.
 */
static int add_folder(struct rt_trace *trace, char *path)
{
	FTS *walk = cli_allocated(
		fts_open((char *[]){ path, NULL }, FTS_LOGICAL | FTS_NOCHDIR, by_name));
	size_t before = trace->input_count;

	trace->listed = true;
	for (FTSENT *entry; (entry = fts_read(walk));) {
		if (entry->fts_level && entry->fts_name[0] == '.')
			fts_set(walk, entry, FTS_SKIP);
		else if ((entry->fts_info == FTS_F || entry->fts_info == FTS_NS) &&
			 rt_strview_any_matches(TRACES, entry->fts_name))
			cli_allocated((void *)rt_trace_add(trace, entry->fts_path));
		else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR)
			cli_warn("%s: %s; it is left out", entry->fts_path,
				 strerror(entry->fts_errno));
	}
	trace->listed = false;
	fts_close(walk);
	if (trace->input_count == before)
		return cli_fail("%s: Is a directory, with no .nettrace file in it", path);
	return CLI_OK;
}

static bool is_folder(const char *path)
{
	struct stat file;

	return strcmp(path, "-") != 0 && !stat(path, &file) && S_ISDIR(file.st_mode);
}

static void before_read(const struct rt_trace *trace, const struct rt_input *input)
{
	if (!input->size) /* a pipe may keep us waiting, and its events should show meanwhile */
		fflush(stdout);
	cli_progress_show(trace);
}

int cli_input_open(struct rt_trace *trace, const struct cli_filter *filter, char *const *paths)
{
	int status;

	do
		status = is_folder(*paths) ? add_folder(trace, *paths) : add_file(trace, *paths);
	while (!status && *++paths);
	if (!status && trace->input_count && trace->inputs[0]->status.ending == NT_REFUSED)
		status = cli_fail("%s: %s", trace->inputs[0]->name, trace->inputs[0]->status.cause);
	if (!status) {
		cli_filter_apply(filter, trace);
		status = cli_range_check(filter, trace);
	}
	if (status) {
		rt_trace_close(trace);
		return status;
	}
	trace->before_read = before_read;
	status = trace->filter.spans ? rt_span_filter_open(trace) : 0;
	if (!status)
		return CLI_OK;
	rt_trace_close(trace);
	return cli_fail(
		"cannot look ahead for the spans' times: %s; a pipe is copied to TMPDIR for that",
		strerror(-status));
}

static int tell_ending(const struct rt_input *input, bool alone)
{
	const struct nt_read_status *status = &input->status;

	if (status->disordered)
		cli_warn("%s: %s events could not be put in time order", input->name,
			 cli_count(status->disordered));
	if (status->ending == NT_DAMAGED)
		return cli_fail("%s: damaged at offset %" PRIu64 ": %s; what came before was read",
				input->name, status->offset, status->cause);
	if (status->ending == NT_CUT)
		cli_warn("%s: cut at offset %" PRIu64 ": %s; what came before was read",
			 input->name, status->offset, status->cause);
	if (status->ending != NT_REFUSED)
		return CLI_OK;
	/* Among segments, the oldest may be gone by now, and the newest still empty. */
	if (alone || (input->size && !access(input->name, F_OK)))
		return cli_fail("%s: %s", input->name, status->cause);
	cli_warn("%s: %s; it is left out", input->name, status->cause);
	return CLI_OK;
}

static void tell_doubts_of_held(const struct rt_trace *trace)
{
	if (trace->held.wanted && (trace->lost || !rt_trace_complete(trace)))
		cli_warn(
			"the live profile is doubtful: a block whose free is missing shows as held");
	if (trace->held.untracked)
		cli_warn(
			"the live profile leaves out %s bytes, as too many sampled blocks were held to track them all; give --alloc a larger size",
			cli_count(trace->held.untracked));
}

int cli_input_close(struct rt_trace *trace)
{
	bool alone = trace->input_count == 1;
	int status = CLI_OK;
	uint64_t lost;

	cli_line_hide();
	fflush(stdout);
	lost = trace->lost - cli_input_tell_segments(trace);
	if (lost)
		cli_warn("%s%s%s %s lost while recording; see --buffer-mb and --on-full",
			 alone ? trace->inputs[0]->name : "", alone ? ": " : "", cli_count(lost),
			 lost == 1 ? "event was" : "events were");
	for (size_t i = 0; i < trace->input_count; i++)
		status |= tell_ending(trace->inputs[i], alone);
	tell_doubts_of_held(trace);
	if (trace->error)
		status = cli_fail("%s: stopped after %s events: %s", trace->input->name,
				  cli_count(trace->events),
				  trace->error == -E2BIG
					  ? "its names or stacks pass the limit of 1 GB"
					  : strerror(-trace->error));
	else if (cli_range_missed(trace))
		status = cli_fail(
			"--from is %.3f s from the start, and the trace lasts only %.3f s",
			(double)trace->filter.from / 1e9, (double)rt_trace_length(trace) / 1e9);
	else if (trace->opened && !trace->events && rt_filter_is_set(&trace->filter))
		cli_warn("no event passes the filters; %s",
			 trace->filter.spans
				 ? "'ringtrace report --spans' shows the spans' names and times"
				 : "'ringtrace info' shows the trace's length and providers");
	rt_trace_close(trace);
	return status;
}
