// SPDX-License-Identifier: MIT
/* `ringtrace collect`: its options. The server is in user/tools/collector. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "user/base/strview.h"
#include "user/tools/cli/cli.h"
#include "user/tools/cli/token.h"
#include "user/tools/collector/collector.h"
#include "user/tools/collector/drawing.h"

#define DEFAULT_LISTEN "127.0.0.1:4780"
#define DAY_MS 86400000

static const char help[] =
	"Usage: ringtrace collect --dir DIR [--listen HOST:PORT] [OPTION...]\n"
	"\n"
	"Stores uploaded segments and live streams in DIR, and shows them on a web page.\n"
	"If RINGTRACE_TOKEN is set, senders need it, and a browser gives it as the password.\n"
	"Without a token, only this user and root see the page.\n"
	"\n"
	"      --dir DIR             the store; every reading command takes it as a trace\n"
	"  -l, --listen HOST:PORT    or unix:PATH; may be repeated (default " DEFAULT_LISTEN ")\n"
	"      --token-file FILE     take the token from there (or RINGTRACE_TOKEN_FILE)\n"
	"      --no-token            let anyone in, also beyond loopback\n"
	"      --allow-streams[=local]  take live streams, which carry no token, despite a token and\n"
	"                            beyond loopback; with local, only on loopback and unix:\n"
	"      --tls-cert FILE       serve HTTPS, with this PEM certificate chain\n"
	"      --tls-key FILE        and this key\n"
	"      --keep-for TIME       delete segments older than this, such as 12h, 7d, 1w or 6mo\n"
	"      --keep-size SIZE      delete the oldest beyond this, such as 100GB\n"
	"      --max-upload SIZE     of a request's body (default 1GB)\n"
	"      --max-unpacked SIZE   of a segment, uncompressed (default 4GB)\n"
	"      --max-connections N   at a time (default 1024)\n"
	"      --idle-timeout TIME   close a connection that is silent so long (default 60s)\n"
	"      --page-memory SIZE    for drawing a flame graph (default 128MB)\n"
	/* Or it would be taken as short for --token-file. */
	CLI_UNLISTED "      --token[=TOKEN]\n";

static _Noreturn void refuse(const char *flag, const char *expected)
{
	exit(cli_wrong_call("collect", "%s takes %s, not '%s'", flag, expected, optarg));
}

static uint64_t bytes(const char *flag)
{
	uint64_t size;

	if (!rt_strview_bytes(rt_strview(optarg), &size))
		refuse(flag, "a size with its unit, such as " RT_SIZE_FORMS);
	return size;
}

static uint64_t keep_seconds(void)
{
	uint64_t ms;

	if (!rt_strview_age(rt_strview(optarg), &ms) || ms < 1000)
		refuse("--keep-for",
		       "a time from 1s to 10y whose unit is beyond doubt, such as 30min, 12h, 7d, 1w or 6mo");
	return ms / 1000;
}

static uint64_t idle_seconds(void)
{
	uint64_t ms;

	if (rt_strview_is_bare(rt_strview(optarg)) || !rt_strview_ms(rt_strview(optarg), &ms) ||
	    ms < 1000 || ms > DAY_MS)
		refuse("--idle-timeout", "a time from 1s to 1d, such as 30s or 5m");
	return ms / 1000;
}

static uint64_t connections(void)
{
	static const struct rt_unit plain[] = { { ",", 1 }, { 0 } };
	uint64_t count;

	if (rt_strview_may_be_thousands(rt_strview(optarg)) ||
	    !rt_strview_quantity(rt_strview(optarg), plain, &count) || !count || count > 30000)
		refuse("--max-connections", "a number from 1 to 30000");
	return count;
}

static void add_listener(struct rt_collector_options *options, const char *text)
{
	if (options->listen_count == RT_MAX_LISTENERS)
		exit(cli_wrong_call("collect", "--listen may be given %d times at most",
				    RT_MAX_LISTENERS));
	options->listen[options->listen_count++] = text;
}

static void allow_streams(struct rt_collector_options *options)
{
	if (optarg && !rt_strview_in(rt_strview(optarg), "local"))
		refuse("--allow-streams", "no value, or local");
	options->local_streams = true;
	options->remote_streams = !optarg;
}

static void take_option(struct rt_collector_options *options, const char *option)
{
	static char certificate[CLI_MAX_SECRET], key[CLI_MAX_SECRET];

	if (cli_is(option, "--dir"))
		options->dir = optarg;
	else if (cli_is(option, "--listen"))
		add_listener(options, optarg);
	else if (cli_is(option, "--token-file"))
		options->token = cli_token(optarg);
	else if (cli_is(option, "--no-token"))
		options->no_token = true;
	else if (cli_is(option, "--allow-streams"))
		allow_streams(options);
	else if (cli_is(option, "--tls-cert"))
		options->certificate = cli_read_secret(option, optarg, certificate);
	else if (cli_is(option, "--tls-key"))
		options->key = cli_read_secret(option, optarg, key);
	else if (cli_is(option, "--keep-for"))
		options->keep_seconds = keep_seconds();
	else if (cli_is(option, "--keep-size"))
		options->keep_bytes = bytes(option);
	else if (cli_is(option, "--max-upload"))
		options->max_upload = bytes(option);
	else if (cli_is(option, "--max-unpacked"))
		options->max_unpacked = bytes(option);
	else if (cli_is(option, "--page-memory"))
		options->page_memory = bytes(option);
	else if (cli_is(option, "--max-connections"))
		options->max_connections = connections();
	else if (cli_is(option, "--idle-timeout"))
		options->idle_seconds = idle_seconds();
	else /* --token */
		exit(cli_wrong_call(
			"collect",
			"every user can read a command line; set RINGTRACE_TOKEN, or give --token-file"));
}

static int check(const struct rt_collector_options *options, bool operands)
{
	if (operands || !options->dir || !*options->dir)
		return cli_wrong_call("collect", "collect takes only options, and needs --dir DIR");
	if (!options->certificate != !options->key)
		return cli_wrong_call("collect", "--tls-cert and --tls-key go together");
	if (options->token && options->no_token)
		return cli_wrong_call("collect",
				      "--no-token contradicts RINGTRACE_TOKEN or --token-file");
	return CLI_OK;
}

int cli_collect(int argc, char **argv)
{
	struct rt_collector_options options = {
		.max_upload = 1ull << 30,
		.max_unpacked = 4ull << 30,
		.max_connections = 1024,
		.idle_seconds = 60,
		.page_memory = 128 << 20,
	};
	int err;

	if (argc == 2 && !strcmp(argv[1], RT_DRAW_FLAG))
		return rt_draw();
	for (const char *option; (option = cli_next_option(argc, argv, help));)
		take_option(&options, option);
	options.token = options.token ?: cli_token(NULL);
	if (check(&options, optind < argc))
		return CLI_WRONG_CALL;
	options.local_streams |= !options.token;
	if (!options.listen_count)
		add_listener(&options, DEFAULT_LISTEN);
	err = rt_collect(&options);
	return err == -EINVAL ? CLI_WRONG_CALL : err ? CLI_FAILED : CLI_OK;
}
