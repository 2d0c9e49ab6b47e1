// SPDX-License-Identifier: MIT
/* What `ringtrace record` tells the user: a live line on a terminal, and a closing summary. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/base/address.h"
#include "user/base/command_line.h"
#include "user/protocol/options/options.h"
#include "user/session/outputs/path.h"
#include "user/tools/cli/cli.h"
#include "user/tools/cli/record/record.h"
#include "user/tools/cli/record/uploads.h"

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define WORD_SIZE (4 * PATH_MAX + 32)
#define LINE_SIZE 256

static int last_row; /* if the line stands there, kept out of the scrolling; under stderr's lock */

static void describe(char line[LINE_SIZE], const struct ringtrace_stats *stats, uint64_t elapsed_ms)
{
	snprintf(line, LINE_SIZE, "%.1f s: %s samples, %s events, %s lost, %s", elapsed_ms / 1e3,
		 cli_count(stats->samples), cli_count(stats->events), cli_count(stats->lost),
		 cli_size(stats->bytes));
}

void cli_status_hide(void)
{
	flockfile(stderr);
	cli_line_hide();
	if (last_row)
		fprintf(stderr, SAVE_CURSOR "\033[r\033[%d;1H" CLI_ERASE RESTORE_CURSOR, last_row);
	last_row = 0;
	funlockfile(stderr);
}

/* The command's output scrolls above the last row, so neither overwrites the other. */
static void draw_on_last_row(const char *line, int row)
{
	if (row != last_row) {
		cli_status_hide();
		/* Down and up again makes room, should the cursor be on that row. */
		fprintf(stderr, "\033D\033[A" SAVE_CURSOR "\033[1;%dr" RESTORE_CURSOR, row - 1);
		last_row = row;
	}
	fprintf(stderr, SAVE_CURSOR "\033[%d;1H%s" CLI_ERASE RESTORE_CURSOR, row, line);
}

static void draw(char *line, bool shared)
{
	struct winsize size = { 0 };

	if (!cli_may_draw())
		return;
	ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
	if (size.ws_col && size.ws_col <= strlen(line))
		line[size.ws_col - 1] = '\0';

	flockfile(stderr);
	if (shared && size.ws_row > 2)
		draw_on_last_row(line, size.ws_row);
	else
		cli_line_show(line);
	funlockfile(stderr);
}

void cli_status_show(const struct ringtrace_stats *stats, uint64_t elapsed_ms, bool shared)
{
	char line[LINE_SIZE + 16] = "recording, ";

	describe(line + strlen(line), stats, elapsed_ms);
	draw(line, shared);
}

void cli_status_show_copy(uint64_t bytes, uint64_t elapsed_ms, bool stopping)
{
	char line[LINE_SIZE];

	snprintf(line, sizeof(line), "%s, %.1f s: %s",
		 stopping ? "waiting for the names" : "recording", elapsed_ms / 1e3,
		 cli_size(bytes));
	draw(line, false);
}

/* @path as one word for a shell, and not an option. Returns the word's end. */
static char *quote(char word[WORD_SIZE], const char *path)
{
	return rt_command_quote_word(stpcpy(word, *path == '-' ? "./" : ""), path,
				     strnlen(path, PATH_MAX));
}

static const char *place_of(const char *path)
{
	return strcmp(path, "-") == 0 ? "standard output" : path;
}

static bool is_series(const struct rt_output_config *output)
{
	return (output->rotate_ms || output->rotate_bytes) && !rt_is_stream(output->path);
}

/* With a @line, it is the first. */
static void note_place(const char *line, const struct rt_output_config *output)
{
	const char *url = cli_uploads_url(output);

	cli_note("%s%s %s%s", line ? "recorded " : "and", line ?: "",
		 url		     ? "for "
		 : is_series(output) ? "in segments up to "
				     : "in ",
		 url ?: place_of(output->path));
}

/* A shell's pattern for the series that NAME.NUMBER.nettrace is in. */
static void quote_series(char word[WORD_SIZE], const char *path)
{
	char *stem = strndupa(path, rt_path_stem(path));

	*strrchr(stem, '.') = '\0';
	stpcpy(stpcpy(quote(word, stem), ".[0-9]*"), rt_path_extension(path));
}

static void suggest_next(const struct rt_session_status *status, bool series, bool off_cpu,
			 const struct ringtrace_options *options)
{
	char self[WORD_SIZE], path[WORD_SIZE];
	struct stat file;

	if (strcmp(status->path, "-") == 0 || stat(status->path, &file) || !S_ISREG(file.st_mode))
		return;
	quote(self, program_invocation_name);
	if (series)
		quote_series(path, status->path);
	else
		quote(path, status->path);
	if (status->stats.samples || !off_cpu)
		cli_note("next: %s %s %s", self, status->stats.samples ? "report" : "info", path);
	if (off_cpu)
		cli_note("for blocked time: %s report --profile off-cpu %s", self, path);
	if (options && options->alloc_bytes)
		cli_note("for memory: %s report --profile alloc %s, or --profile live", self, path);
	if (options && options->exceptions)
		cli_note("for throws: %s report --profile exceptions %s", self, path);
}

void cli_status_summary(const struct rt_session_status *status, const struct cli_request *request,
			uint64_t elapsed_ms)
{
	const struct ringtrace_options *options = &request->options;
	const struct cli_outputs *outputs = &request->outputs;
	bool waits = options->on_full == RINGTRACE_ON_FULL_WAIT;
	char line[LINE_SIZE];

	describe(line, &status->stats, elapsed_ms);
	if (rt_options_flight(options))
		cli_note("recorded %s, of which only snapshots are saved", line);
	for (size_t i = 0; i < outputs->count && !rt_options_flight(options); i++)
		note_place(i ? NULL : line, &outputs->all[i]);
	if (*status->method)
		cli_note("sampled by %.*s", (int)strcspn(status->method, ":"), status->method);
	else if (options->sample_hz)
		cli_note("it has events alone, and no samples");
	for (size_t i = 0; i < outputs->count; i++)
		if (outputs->all[i].error)
			cli_warn("the trace is cut short, because its output failed: %s",
				 place_of(outputs->all[i].path));
	if (!outputs->all->error && status->stats.lost)
		cli_warn(
			"some were lost%s: %sgive a --buffer-mb above the default, narrow --providers%s, or lower -F; an event over %s bytes is always lost",
			is_series(outputs->all) ? "; unless a full disk was why"
			: rt_is_stream(outputs->all->path)
				? "; unless the collector's absence was why"
				: "",
			rt_method_is(status->method, "perf") ? "raise ulimit -l, " : "",
			waits ? "" : ", use --on-full wait", cli_count(RINGTRACE_MAX_PAYLOAD));
	if (!rt_options_flight(options) && !cli_uploads_url(outputs->all))
		suggest_next(status, is_series(outputs->all),
			     options->off_cpu && rt_method_is(status->method, "bpf"), options);
}

void cli_status_copy_summary(const struct rt_session_status *status, uint64_t elapsed_ms,
			     bool whole)
{
	cli_note("recorded %.1f s: %s of .NET's own trace in %s", elapsed_ms / 1e3,
		 cli_size(status->stats.bytes), place_of(status->path));
	if (!whole)
		cli_warn("the runtime did not finish the trace, so its methods may have no names");
	suggest_next(status, false, false, NULL);
}
