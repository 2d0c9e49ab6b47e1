// SPDX-License-Identifier: MIT
/* `ringtrace top`: reads a recorder's stream, and shows each interval once it is whole. */
#include "user/tools/cli/top/top.h"

#include <ctype.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/base/strview.h"

#define LAG (500 * (int64_t)RT_MS) /* after which a silent recorder is taken to have sent all */
#define POLL_MS 100
#define PLAIN_LINES 30
#define MAX_PASSED 16

static const char help[] =
	"Usage: ringtrace top -p PID [OPTION...]\n"
	"\n"
	"Shows a running process's hottest functions and its event rates, live. Without\n"
	"a terminal, it prints each interval in turn.\n"
	"\n"
	"  -p, --pid PID          the process, with its children\n"
	"  -i, --interval TIME    how often the view changes (default 1s)\n"
	"  -d, --duration TIME    stop after this long\n"
	"  -F, --sample-hz RATE   as for record; 0 shows events only\n"
	"      --providers LIST   as for record\n"
	"      --no-inline        an inlined function counts as the one that it is in\n"
	"\n"
	"Keys: q quits, t sorts by total or by self, a shows all time so far or the last\n"
	"interval, and space pauses.\n";

static void draw(const struct cli_top *top)
{
	char *text, footer[128];
	size_t size;
	FILE *out = cli_allocated(open_memstream(&text, &size));
	int lines = cli_screen_lines() - cli_top_warning(&top->recorder, out);

	if (top->last.end)
		cli_top_print(out, top, top->all_time ? &top->all : &top->last, lines);
	else
		fputs("Waiting for the first interval...\n", out);
	fclose(out);
	snprintf(footer, sizeof(footer), " q quit   t sort by %s   a %s   space %s ",
		 top->by_total ? "self" : "total", top->all_time ? "last interval" : "all time",
		 top->paused ? "resume" : "pause");
	cli_screen_draw(cli_allocated(text), footer);
	free(text);
}

static void show(const struct cli_top *top)
{
	if (top->screen) {
		if (!top->paused)
			draw(top);
		return;
	}
	cli_top_print(stdout, top, &top->last, PLAIN_LINES);
	putchar('\n');
	if (fflush(stdout))
		cli_top_stop(0);
}

static void free_span(struct cli_top_span *span)
{
	rt_profile_free(&span->profile);
	rt_vector_free(&span->counts);
}

/* Shows the interval that was filling, and begins the one that holds @time. */
static void pass(struct cli_top *top, int64_t time)
{
	int64_t start = time - (time - top->filling.end) % top->interval;

	top->filling.lost = rt_trace_take_loss(&top->trace);
	top->all.lost = top->trace.lost;
	top->all.end = top->filling.end;
	free_span(&top->last);
	top->last = top->filling;
	top->filling = (struct cli_top_span){ .start = start, .end = start + top->interval };
	show(top);
}

static void take_keys(struct cli_top *top)
{
	for (int key; (key = cli_screen_key()) >= 0; draw(top)) {
		key = key < 0x80 ? tolower(key) : key;
		if (key == 'q')
			cli_top_stop(0);
		top->by_total ^= key == 't';
		top->all_time ^= key == 'a';
		top->paused ^= key == ' ';
	}
}

static int64_t trace_now(const struct cli_top *top)
{
	return (int64_t)(rt_now() - top->trace.inputs[0]->header.start);
}

/* The screen lives while the stream has nothing to read. */
static void before_read(const struct rt_trace *trace, const struct rt_input *input)
{
	struct cli_top *top = (struct cli_top *)trace;
	struct pollfd watched[] = { { .fd = top->recorder.stream, .events = POLLIN },
				    { .fd = top->screen ? STDIN_FILENO : -1, .events = POLLIN } };

	(void)input;
	do {
		int ready = poll(watched, 2, POLL_MS);

		if (watched[1].revents & ~POLLIN)
			watched[1].fd = -1;
		if (top->screen)
			take_keys(top);
		if (!ready && trace_now(top) - LAG >= top->filling.end)
			pass(top, trace_now(top) - LAG);
	} while (!watched[0].revents);
}

static void add_event(struct cli_top_span *span, struct rt_trace *trace,
		      const struct nt_read_event *event)
{
	struct rt_profile_sample sample;

	++*(uint64_t *)cli_allocated(rt_grow_to(&span->counts, trace->kind));
	rt_profile_take(&span->profile, trace, event, &sample);
}

static void follow(struct cli_top *top)
{
	/* The trace began before the sampler, which runs by the time of the header or a sample. */
	int64_t start = trace_now(top);
	const struct nt_read_event *event;

	top->filling = (struct cli_top_span){ .start = start, .end = start + top->interval };
	top->all = (struct cli_top_span){ .start = start, .end = start };
	top->trace.before_read = before_read;
	top->screen = cli_screen_open();
	if (top->screen)
		draw(top);
	while ((event = rt_trace_next(&top->trace))) {
		if (top->trace.period && event->time < top->all.start)
			top->filling.start = top->all.start = event->time;
		if (event->time >= top->filling.end)
			pass(top, event->time);
		add_event(&top->filling, &top->trace, event);
		if (top->screen)
			add_event(&top->all, &top->trace, event);
	}
	cli_screen_close();
}

/* What was on the screen goes with it, so the whole time's figures are left in its place. */
static void leave_last_view(struct cli_top *top)
{
	struct cli_top_span *span = top->screen ? &top->all : &top->filling;

	span->end = MAX(top->trace.end, top->last.end);
	span->lost = top->screen ? top->trace.lost : rt_trace_take_loss(&top->trace);
	if (top->screen || !top->last.end || span->end - span->start >= top->interval / 2)
		cli_top_print(stdout, top, span, top->screen ? PLAIN_LINES / 2 : PLAIN_LINES);
	fflush(stdout);
}

static int watch(struct cli_top *top)
{
	const struct rt_input *input;
	char path[32];
	int err;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", top->recorder.stream);
	input = cli_allocated((void *)rt_trace_add(&top->trace, path));
	if (input->status.ending != NT_REFUSED) {
		follow(top);
		leave_last_view(top);
	}
	err = top->trace.error;
	free_span(&top->filling);
	free_span(&top->last);
	free_span(&top->all);
	rt_trace_close(&top->trace);
	return err ? cli_fail("cannot go on: %s",
			      err == -E2BIG ? "the names or stacks pass the limit of 1 GB"
					    : strerror(-err))
		   : CLI_OK;
}

/* Adds record's own flags to @passed. */
static void parse(struct cli_top *top, char **passed, int argc, char **argv)
{
	enum {
		PID,
		DURATION,
		RATE,
		PROVIDERS,
		INTERVAL
	};
	static char *const flags[] = { "--pid", "--duration", "--sample-hz", "--providers" };
	char *values[INTERVAL + 1] = { 0 };

	for (const char *option; (option = cli_next_option(argc, argv, help));) {
		int at = PID;

		if (cli_is(option, "--no-inline")) {
			top->trace.filter.no_inline = true;
			continue;
		}
		while (at < INTERVAL && !cli_is(option, flags[at]))
			at++;
		if (at == PID && values[at])
			exit(cli_wrong_call("top",
					    "top takes one process; its children come with it"));
		if (at == PROVIDERS && values[at])
			exit(cli_wrong_call(
				"top", "top takes one --providers, with commas between its names"));
		values[at] = optarg;
	}
	if (!values[PID] && optind < argc)
		values[PID] = argv[optind++];
	if (!values[PID] || optind < argc)
		exit(cli_wrong_call("top", "top needs one process, as in 'ringtrace top -p 4120'"));
	if (values[INTERVAL] &&
	    (!rt_strview_ns(rt_strview(values[INTERVAL]), &top->interval) ||
	     (uint64_t)top->interval < 100 * RT_MS || (uint64_t)top->interval > 3600 * RT_SECOND))
		exit(cli_wrong_call("top", "--interval takes a time from 100ms to 1h, not '%s'",
				    values[INTERVAL]));
	for (size_t i = 0; i < sizeof(flags) / sizeof(*flags); i++) {
		if (values[i]) {
			*passed++ = flags[i];
			*passed++ = values[i];
		}
	}
}

int cli_top(int argc, char **argv)
{
	char *arguments[MAX_PASSED] = { "top", "-o", "-" };
	struct cli_top top = { .interval = RT_SECOND };
	int status;

	parse(&top, arguments + 3, argc, argv);
	if (cli_top_start(&top.recorder, arguments))
		return CLI_FAILED;
	status = watch(&top);
	return cli_top_finish(&top.recorder) ?: status;
}
