// SPDX-License-Identifier: MIT
/* What people type. An input's first byte picks the parser. Addresses and paths are only parsed. */
#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <setjmp.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"
#include "user/base/address.h"
#include "user/base/command_line.h"
#include "user/base/log.h"
#include "user/library/diagnostics/ports.h"
#include "user/library/events/thread.h"
#include "user/protocol/ipc/name.h"
#include "user/protocol/options/hooks.h"
#include "user/protocol/options/options.h"
#include "user/protocol/options/providers.h"
#include "user/protocol/options/trigger.h"
#include "user/tools/cli/input/input.h"

#define SHORT 1000 /* text that no limit of length refuses */

__thread struct rt_thread_state rt_self;

static unsigned complaints;
static jmp_buf wrong_call;

static void on_log(int level, const char *message)
{
	require(*message && !strpbrk(message, "\n\r\033"));
	complaints += level == RINGTRACE_ERROR;
}

/* Its callers would exit. */
int cli_say(int status, const char *kind, const char *command, const char *format, ...)
{
	require(status == CLI_WRONG_CALL && kind && command && format);
	longjmp(wrong_call, 1);
}

/* Splits off the first line, and returns the rest. */
static const char *second_line(char *text)
{
	return strsep(&text, "\n"), text ?: "";
}

/* Leaves only the numbers. What a flag takes, the library's struct must take too. */
static int set(struct ringtrace_options *options, const struct rt_option *option, const char *text)
{
	struct ringtrace_options imported;
	int err;

	*options = (struct ringtrace_options){ .size = sizeof(*options) };
	complaints = 0;
	err = rt_option_set(options, option, option->flag, text);
	require(err ? err == -EINVAL && complaints == 1 : !rt_options_import(&imported, options));
	options->output = options->providers = options->ring_dir = options->trigger = NULL;
	return err;
}

static void parse_option(const struct rt_option *option, char *text)
{
	struct ringtrace_options bare, spaced;
	int err = set(&bare, option, text);
	char line[SHORT];

	if (snprintf(line, sizeof(line), " %s\r\n", text) >= SHORT)
		return;
	require(set(&spaced, option, line) == err);
	require(err || !memcmp(&bare, &spaced, sizeof(bare)));
}

static void check_interest(const char *list, const char *provider)
{
	struct rt_interest interest;
	bool named = rt_providers_interest(list, provider, &interest);
	size_t ends = 0;

	for (size_t i = 0; i < interest.arguments.size; i++)
		ends += !interest.arguments.data[i];
	require(ends == 2 * interest.argument_count);
	require(named || !rt_providers_take(list, provider, RINGTRACE_CRITICAL, 0));
	rt_buffer_free(&interest.arguments);
}

/* --alloc and --exceptions must work beside any list. */
static void check_hooks(const char *given)
{
	struct ringtrace_options options = { .providers = given,
					     .alloc_bytes = 77,
					     .exceptions = 1 };
	char *list = rt_hooks_providers(&options);
	struct rt_hooks hooks = rt_hooks_wanted(list, RT_INTERPOSED);

	require(!rt_providers_check(list) && hooks.alloc_bytes == 77 && hooks.exceptions);
	free(list);
}

static void parse_providers(char *list)
{
	const char *provider = second_line(list);

	check_interest(list, provider);
	require(!rt_providers_take_id(list, provider, RINGTRACE_INFO, 2, 7) ||
		rt_providers_take(list, provider, RINGTRACE_ERROR, 3));
	require(!rt_providers_stacks(list, provider, RINGTRACE_INFO, 2, false) ||
		rt_providers_ask_stacks(list));
	require(!rt_providers_interval_ms(list, provider) || rt_providers_interval_ms(list, NULL));
	if (!rt_providers_check(list))
		check_hooks(list);
}

static void match(char *pattern)
{
	const char *name = second_line(pattern);
	bool matches = rt_strview_matches((struct rt_strview){ pattern, strlen(pattern) }, name);

	require(strpbrk(pattern, "?[\\") || matches == !fnmatch(pattern, name, FNM_CASEFOLD));
}

static void parse_quantity(char *text)
{
	static const struct rt_unit units[] = { { ",", 1000 }, { 0 } };
	long double expected = 1000 * strtold(text, NULL);
	uint64_t value;

	if (rt_strview_quantity(rt_strview(text), units, &value))
		require(value <= expected * (1 + 1e-15L) && value + 1 >= expected * (1 - 1e-15L));
}

static void parse_trigger(char *text)
{
	struct rt_trigger trigger;

	if (rt_trigger_parse(&trigger, text))
		return;
	for (size_t i = 0; i < trigger.count; i++) {
		const struct rt_trigger_rule *rule = &trigger.rules[i];
		char *name = strndup(rule->name.text, rule->name.length);

		require(!rt_trigger_fires(&trigger, name, 0));
		require(rule->ns == UINT64_MAX || rt_trigger_fires(&trigger, name, rule->ns + 1));
		free(name);
	}
}

static void strip_command(char *text)
{
	size_t length = strlen(text);

	rt_command_strip(text);
	require(strlen(text) <= length);
}

static void parse_remote(char *text)
{
	struct rt_remote remote;

	if (rt_remote_parse(&remote, text))
		return;
	require(rt_is_stream(text) && !rt_is_upload(text));
	require(remote.count == !*remote.host && strlen(remote.host) < sizeof(remote.host));
	require(remote.endpoints->any.sa_family == AF_UNIX
			? remote.endpoints->size <= sizeof(struct sockaddr_un)
			: strtoul(remote.port, NULL, 10) - 1 < UINT16_MAX);
}

static void parse_socket_name(char *text)
{
	struct rt_ipc_name name, again;
	struct sockaddr_un address;

	if (!rt_ipc_parse_name(text, &name))
		return;
	require(!rt_ipc_address(&address, "/", name) &&
		rt_ipc_parse_name(address.sun_path, &again));
	require(name.pid > 0 && again.pid == name.pid && again.key == name.key);
}

static void parse_traceparent(char *text)
{
	struct ringtrace_context context, again;
	char header[RINGTRACE_TRACEPARENT_SIZE];

	if (ringtrace_context_parse(&context, text)) {
		require(ringtrace_context_format(&context, header) == -ENOENT);
		return;
	}
	require(!ringtrace_context_format(&context, header));
	require(!ringtrace_context_parse(&again, header) &&
		!memcmp(&again, &context, sizeof(again)));
	*strrchr(header, '-') = '\0';
	require(strcasestr(text, strchr(header, '-')));
}

/* @text is the whole environment. */
static void parse_variable(char *text)
{
	char **usual = environ, *given[] = { text, NULL };
	struct ringtrace_options options = { 0 };
	int disabled;

	environ = given;
	complaints = 0;
	disabled = rt_disabled();
	require(disabled < 2 * RT_PERF && complaints == (disabled < 0));
	rt_options_from_environment(&options, rt_options);
	rt_ports_configure();
	environ = usual;
	require(rt_port_count <= RT_MAX_PORTS);
	for_each_port(port)
		require(memchr(port->socket.address.sun_path, 0,
			       sizeof(port->socket.address.sun_path)));
}

/* Each line is an argument: a flag, then its value. */
static void parse_filters(char *text)
{
	struct rt_input input = { .header.start_utc = { 1700000000, 5 } }, *inputs = &input;
	char *argv[32] = { "report", "trace" };
	struct rt_trace trace = { .inputs = &inputs };
	struct cli_filter filter = { 0 };
	int argc = 2;

	for (; text && argc + 1 < (int)COUNT(argv); argc++) {
		argv[argc] = strsep(&text, "\n");
		if (!strncmp(argv[argc], "-h", 2) || !strncmp(argv[argc], "--h", 3))
			return; /* help would exit */
	}
	optind = 0;
	if (setjmp(wrong_call))
		return;
	require(!cli_filter_option(&filter, argc, argv, CLI_FILTER_HELP CLI_SPAN_HELP));
	require(filter.rest.pid_count <= CLI_MAX_IDS && filter.rest.tid_count <= CLI_MAX_IDS);
	require(filter.from.ns >= 0 && filter.to.ns >= 0 && filter.rest.slower_than >= 0);
	require(!filter.rest.providers || !rt_providers_check(filter.rest.providers));
	cli_filter_apply(&filter, &trace);
	require((trace.filter.from >= 0 || trace.filter.from_is_date) &&
		!filter.to.kind == !trace.filter.to);
}

#define LIST \
	"Acme-*:0x1f:warning:stacks=1;only-ids=7+8;a=\"b,\\x41\\n\",B:EventCounterIntervalSec=1"

static const struct {
	void (*parse)(char *text);
	const char *examples[4];
} parsers[] = {
	{ parse_providers,
	  { LIST "\nAcme-Shop", "Ringtrace-Allocations:every=4KB;rundown=0;skip-ids=1\n",
	    "System.Diagnostics.Metrics:ClientId=\\\"1\\\",*:EventCounterIntervalSec=10ms\nA" } },
	{ match, { "a*B*\nAxxb" } },
	{ parse_quantity, { "12.5", "18446744073709551.6" } },
	{ parse_trigger, { "request>50ms, get *>1.5 s,>3us" } },
	{ parse_remote, { "tcp://host:4780/", "tcp://[::1]:1", "tcp://1.2.3.4:5", "unix://@a" } },
	{ parse_socket_name, { "/tmp/dotnet-diagnostic-12-345-socket" } },
	{ parse_traceparent,
	  { "traceparent: 00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01" } },
	{ parse_variable,
	  { "RINGTRACE_DISABLE=rseq, io_uring", "RINGTRACE_KEEP=3",
	    "DOTNET_DiagnosticPorts=/a,listen,nosuspend;/dotnet-trace-0-1_2.socket,connect" } },
	{ parse_filters,
	  { "--from\n2025-03-01T14:05:00.5+01:00\n--to\n+1m30s", "-p\n1,2 3\n--tid=4\n--to\n01:30",
	    "--providers\nA\n--providers\nB:1\n--span\na\n--slower-than\n5ms",
	    "--to\n2025-03-01 14:05Z" } },
	{ strip_command,
	  { "python3.11 -uX dev 'a'\\''b.py' c", "java -cp a -jar x.jar y", "'a: b' c" } },
};

/* The numbers after those of @parsers are those of rt_options. */
void fuzz_one(struct fuzz_input input)
{
	size_t which = fuzz_uint(&input, 1), count = COUNT(parsers);
	char *text = fuzz_text(input);

	rt_log_handler = on_log;
	if (which < count)
		parsers[which].parse(text);
	for (const struct rt_option *option = rt_options; option->flag; option++)
		if (which == count++)
			parse_option(option, text);
	free(text);
}

static void seed_text(size_t which, const char *text)
{
	struct rt_buffer seed = { 0 };

	rt_put_uint(&seed, which, 1);
	rt_put(&seed, text, strlen(text));
	fuzz_seed(&seed);
}

void fuzz_make_seeds(void)
{
	static const char *const values[] = { "1",	  "2.5 kHz", "wait:200ms",     "1:01:30:00",
					      "1h,100MB", "24,2GB",  "copy",	       "s3://a/b",
					      "a>1s",	  LIST,	     "tcp://host:4780" };

	for (size_t i = 0; i < COUNT(parsers); i++)
		for (size_t j = 0; j < COUNT(parsers->examples) && parsers[i].examples[j]; j++)
			seed_text(i, parsers[i].examples[j]);
	for (size_t i = 0; rt_options[i].flag; i++)
		for (size_t j = 0; j < COUNT(values); j++)
			if (!rt_options[i].parse(&(struct ringtrace_options){ 0 }, values[j]))
				seed_text(COUNT(parsers) + i, values[j]);
}
