// SPDX-License-Identifier: MIT
/* Takes commands from its arguments, or else a line at a time, and answers each with "done". */
#include <ringtrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

RINGTRACE_PROVIDER(web, "Web");
RINGTRACE_SPAN(web, request, 1, RINGTRACE_INFO, 0x1, (str, path));
RINGTRACE_EVENT(web, kinds, 3, RINGTRACE_WARNING, 0x1, (i32, below), (u64, huge), (f64, real),
		(bool, truth), (str, text), (u32_array, list), (u32_array, none));
RINGTRACE_EVENT(web, step, 4, RINGTRACE_VERBOSE, 0x1, (u32, number), (str, padding));

#define CALLER "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

static void take_time(const char *name, long ms)
{
	struct ringtrace_span span;

	ringtrace_span_start_named(&span, NULL, name);
	usleep(ms * 1000);
	ringtrace_span_stop(&span);
}

/* "open", "fail", "close", "kinds", "steps=COUNT", or "NAME=MS" for a span. */
static void obey(char *command)
{
	static struct ringtrace_span request;
	static char padding[1000];
	const char *word = strsep(&command, "=\n");
	long number = strtol(command ?: "", NULL, 10);
	struct ringtrace_context caller;

	memset(padding, 'x', sizeof(padding) - 1);
	ringtrace_context_parse(&caller, CALLER);
	if (!strcmp(word, "open"))
		ringtrace_span_start_from(&request, &caller, web, request, "/cart");
	else if (!strcmp(word, "fail"))
		ringtrace_span_fail(&request, "no stock \xff");
	else if (!strcmp(word, "close"))
		ringtrace_span_stop(&request);
	else if (!strcmp(word, "kinds"))
		ringtrace_emit(web, kinds, -5, UINT64_MAX, 0.5, false, "Zoë \xff",
			       ((uint32_t[]){ 0, 2 }), 2, NULL, 0);
	else if (!strcmp(word, "steps"))
		for (long i = 0; i < number; i++)
			ringtrace_emit(web, step, i, padding);
	else
		take_time(word, number);
}

int main(int argc, char **argv)
{
	struct ringtrace_options options = { .size = sizeof(options) };
	char line[256], rules[256];

	snprintf(rules, sizeof(rules), "%s", getenv("RULES") ?: "");
	options.trigger = *rules ? rules : NULL;
	if (ringtrace_init(&options))
		return 1;
	explicit_bzero(rules, sizeof(rules)); /* the library must have a copy */
	for (int i = 1; i < argc; i++)
		obey(argv[i]);
	while (argc == 1 && fgets(line, sizeof(line), stdin)) {
		obey(line);
		puts("done");
		fflush(stdout);
	}
	return 0;
}
