// SPDX-License-Identifier: MIT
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
	"      --page-memory SIZE    for drawing a flame graph (default 128MB)\n";

static const struct option flags[] = {
	{ "dir", required_argument, NULL, 'D' },
	{ "listen", required_argument, NULL, 'l' },
	{ "token-file", required_argument, NULL, 'T' },
	{ "token", optional_argument, NULL, 't' }, /* or getopt would take it for the one above */
	{ "no-token", no_argument, NULL, 'N' },
	{ "allow-streams", optional_argument, NULL, 'S' },
	{ "tls-cert", required_argument, NULL, 'C' },
	{ "tls-key", required_argument, NULL, 'K' },
	{ "keep-for", required_argument, NULL, 'A' },
	{ "keep-size", required_argument, NULL, 'B' },
	{ "max-upload", required_argument, NULL, 'U' },
	{ "max-unpacked", required_argument, NULL, 'P' },
	{ "max-connections", required_argument, NULL, 'M' },
	{ "idle-timeout", required_argument, NULL, 'I' },
	{ "page-memory", required_argument, NULL, 'G' },
	{ 0 },
};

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

static void take_option(struct rt_collector_options *options, int option)
{
	static char certificate[CLI_MAX_SECRET], key[CLI_MAX_SECRET];

	switch (option) {
	case 'D':
		options->dir = optarg;
		break;
	case 'l':
		add_listener(options, optarg);
		break;
	case 't':
		exit(cli_wrong_call(
			"collect",
			"every user can read a command line; set RINGTRACE_TOKEN, or give --token-file"));
	case 'T':
		options->token = cli_token(optarg);
		break;
	case 'N':
		options->no_token = true;
		break;
	case 'S':
		if (optarg && !rt_strview_in(rt_strview(optarg), "local"))
			refuse("--allow-streams", "no value, or local");
		options->local_streams = true;
		options->remote_streams = !optarg;
		break;
	case 'C':
		options->certificate = cli_read_secret("--tls-cert", optarg, certificate);
		break;
	case 'K':
		options->key = cli_read_secret("--tls-key", optarg, key);
		break;
	case 'A':
		options->keep_seconds = keep_seconds();
		break;
	case 'B':
		options->keep_bytes = bytes("--keep-size");
		break;
	case 'U':
		options->max_upload = bytes("--max-upload");
		break;
	case 'P':
		options->max_unpacked = bytes("--max-unpacked");
		break;
	case 'G':
		options->page_memory = bytes("--page-memory");
		break;
	case 'M':
		options->max_connections = connections();
		break;
	default:
		options->idle_seconds = idle_seconds();
	}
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
	int option, err;

	if (argc == 2 && !strcmp(argv[1], RT_DRAW_FLAG))
		return rt_draw();
	while ((option = cli_option(argc, argv, "l:", flags, help)) != -1)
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
