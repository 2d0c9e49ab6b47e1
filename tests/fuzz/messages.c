// SPDX-License-Identifier: MIT
/*
 * Diagnostic messages, over a pair of sockets. An input's first byte says whose it is. The server
 * gets one request; a command gets a part for each connection that it makes, as the reply.
 */
#include <errno.h>
#include <sys/param.h>
#include <unistd.h>
#include <unistr.h>

#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/output.h"
#include "user/library/diagnostics/collect.h"
#include "user/protocol/ipc/call.h"
#include "user/protocol/options/providers.h"
#include "user/protocol/records/schema.h"
#include "user/tools/cli/cli.h"
#include "user/tools/cli/client/client.h"

enum {
	RAW_REQUEST,
	REQUEST,
	LIST,
	LIST_AS_JSON,
	CAPTURE,
	KINDS
};

static struct fuzz_input replies;
static int far_end = -1;

/* Returns our end of a connection on which @bytes have come, and no more will. */
static int connection(struct fuzz_input bytes)
{
	int ends[2];

	close(far_end);
	require(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
	far_end = ends[1];
	require(write(far_end, bytes.data, bytes.size) == (ssize_t)bytes.size);
	shutdown(far_end, SHUT_WR);
	return ends[0];
}

/* A header would hold most inputs back, so this puts a sound one before a command and payload. */
static int framed_connection(struct fuzz_input bytes)
{
	struct rt_buffer message = { 0 };
	int fd;

	rt_ipc_begin(&message, fuzz_uint(&bytes, sizeof(uint16_t)));
	rt_put(&message, bytes.data, MIN(bytes.size, RT_IPC_MAX_SIZE - message.size));
	require(!rt_ipc_end(&message));
	fd = connection((struct fuzz_input){ message.data, message.size });
	rt_buffer_free(&message);
	return fd;
}

/* These two take the place of the search for sockets. */
cli_sockets cli_sockets_of(struct rt_dict pids)
{
	cli_sockets sockets = { 0 };

	rt_dict_free(&pids);
	require(rt_push(&sockets, (struct cli_socket){ .pid = 1 }));
	return sockets;
}

int cli_socket_connect(const struct cli_socket *socket)
{
	(void)socket;
	return replies.size ? framed_connection(fuzz_part(&replies)) : -ECONNREFUSED;
}

static void check_string(struct rt_cursor in)
{
	struct rt_buffer text = { 0 }, packed = { 0 }, again = { 0 };

	rt_put_utf8_from_utf16(&text, rt_ipc_take_string(&in));
	if (!text.size) {
		rt_buffer_free(&text);
		return;
	}
	require(!u8_check(text.data, text.size) && !memchr(text.data, 0, text.size));
	rt_ipc_put_string(&packed, (char *)text.data, text.size);
	in = rt_cursor(packed.data, packed.size);
	rt_put_utf8_from_utf16(&again, rt_ipc_take_string(&in));
	require(!in.failed && again.size == text.size && !memcmp(again.data, text.data, text.size));
	rt_buffer_free(&text);
	rt_buffer_free(&packed);
	rt_buffer_free(&again);
}

/* The fields that come before the count of providers. */
static size_t head_size(enum rt_ipc_command command)
{
	static const uint8_t sizes[] = { 8, 9, 10, 17, 21, 21 };

	return sizes[command - RT_IPC_COLLECT_TRACING];
}

/* Whatever its names and arguments hold, each provider of a request is one entry, as it was sent.
 */
static void check_providers(struct rt_ipc_message request, const char *list)
{
	struct rt_cursor *in = &request.payload;
	struct rt_strview rest = rt_strview(list);
	struct rt_provider_entry entry;

	rt_take(in, head_size(request.command));
	for (uint32_t count = rt_take_uint(in, 4); count; count--) {
		uint64_t keywords = rt_take_uint(in, 8), level = rt_take_uint(in, 4);

		require(rt_providers_next(&rest, &entry) && entry.keywords == keywords);
		require(entry.level == (MIN(level, RINGTRACE_VERBOSE) ?: RINGTRACE_VERBOSE));
		rt_ipc_take_string(in);
		rt_ipc_take_string(in);
		if (request.command >= RT_IPC_COLLECT_TRACING5) {
			require(!rt_take_uint(in, 1) || entry.only_ids);
			rt_take(in, 4 * rt_take_uint(in, 4));
		}
	}
	require(!rest.length);
}

static uint32_t serve(struct rt_ipc_message request)
{
	struct fuzz_input payload = { request.payload.at, rt_cursor_left(&request.payload) };
	uint32_t code = RT_IPC_UNKNOWN_COMMAND;
	struct rt_collect collect = { 0 };
	void *copy = fuzz_copy(payload);

	request.payload = rt_cursor(copy, payload.size);
	check_string(request.payload);
	if (request.command >= RT_IPC_COLLECT_TRACING && request.command <= RT_IPC_COLLECT_TRACING6)
		code = rt_collect_parse(&collect, request);
	if (!code)
		check_providers(request, collect.options.providers);
	rt_buffer_free(&collect.providers);
	free(copy);
	return code;
}

/* Every request gets an answer that our client can read, unless it was cut. */
static void answer(int fd)
{
	static struct cli_reply reply;
	struct rt_call call;
	uint32_t code = 0;
	int err, heard;

	require(rt_call_open(&call, fd));
	err = rt_call_receive(&call);
	if (!err)
		rt_call_answer(&call, code = serve(call.request));
	rt_call_close(&call);
	heard = cli_client_receive(far_end, &reply, 0);
	require(heard == (err == -ECONNRESET ? err : err || code ? -EREMOTEIO : 0));
	require(!code || reply.refusal == code);
}

static void run_command(int kind)
{
	char pid[16], *argv[] = { "list", "-p", pid, "--json", NULL };
	struct fuzz_output output;
	int status;

	snprintf(pid, sizeof(pid), "%d", getpid());
	optind = 0;
	fuzz_output_begin(&output);
	status = (kind == CAPTURE ? cli_capture : cli_list)(3 + (kind == LIST_AS_JSON), argv);
	require(status == CLI_OK || status == CLI_FAILED);
	fuzz_output_end(&output, status, kind == LIST_AS_JSON ? FUZZ_JSON : FUZZ_TEXT);
}

void fuzz_one(struct fuzz_input input)
{
	int kind = fuzz_uint(&input, 1) % KINDS;

	replies = input;
	if (kind == RAW_REQUEST)
		answer(connection(fuzz_take(&input, RT_IPC_MAX_SIZE)));
	else if (kind == REQUEST)
		answer(framed_connection(input));
	else
		run_command(kind);
}

static void put_text(struct rt_buffer *seed, const char *text)
{
	rt_ipc_put_string(seed, text, strlen(text));
}

static void put_provider(struct rt_buffer *seed, enum rt_ipc_command command, const char *name,
			 const char *arguments)
{
	rt_put_uint(seed, 0x1f, 8);
	rt_put_uint(seed, RINGTRACE_INFO, 4);
	put_text(seed, name);
	put_text(seed, arguments);
	if (command >= RT_IPC_COLLECT_TRACING5)
		rt_put(seed, "\1\2\0\0\0\7\0\0\0\10\0\0\0", 13);
}

static void seed_request(enum rt_ipc_command command)
{
	static const uint32_t head[6] = { 0, 16, RT_IPC_FORMAT_NETTRACE };
	struct rt_buffer seed = { 0 };

	rt_put_uint(&seed, REQUEST | command << 8, 3);
	rt_put(&seed, head + (command < RT_IPC_COLLECT_TRACING5), head_size(command));
	rt_put_uint(&seed, 2, 4);
	put_provider(&seed, command, "Zoë-😀", "a=\"b,c;d\";EventCounterIntervalSec=1");
	put_provider(&seed, command, "Microsoft-DotNETCore-SampleProfiler",
		     "sample-hz=99;unwind=fp");
	rt_put_uint(&seed, RINGTRACE_ON_FULL_WAIT, 4);
	fuzz_seed(&seed);
}

static size_t begin_reply(struct rt_buffer *seed, enum rt_ipc_command command)
{
	size_t begin = rt_begin_sized(seed);

	rt_put_uint(seed, command, sizeof(uint16_t));
	return begin;
}

static void seed_replies(int kind)
{
	static const struct ringtrace_provider provider = { .name = "Acme" };
	static const struct ringtrace_field fields[] = { { "a", RINGTRACE_TYPE_STR },
							 { "b", RINGTRACE_TYPE_U8 |
									RINGTRACE_TYPE_ARRAY },
							 { 0 } };
	struct rt_buffer seed = { 0 }, schema = { 0 };
	size_t begin;

	rt_schema_pack(&schema,
		       &(struct ringtrace_declaration){ 0, &provider, "e", 1, 4, 1, fields });
	rt_put_uint(&seed, kind, 1);
	begin = begin_reply(&seed, RT_IPC_OK);
	put_text(&seed, RINGTRACE_VERSION);
	rt_end_sized(&seed, begin);
	for (int page = 0; page < 2; page++) {
		begin = begin_reply(&seed, RT_IPC_OK);
		rt_put(&seed, (uint32_t[]){ 2 * (4 + schema.size), schema.size }, 8);
		rt_put(&seed, schema.data, schema.size);
		rt_end_sized(&seed, begin);
		++*schema.data;
	}
	rt_buffer_free(&schema);
	fuzz_seed(&seed);
}

static void seed_dotnet_replies(void)
{
	struct rt_buffer seed = { 0 };
	size_t begin;

	rt_put_uint(&seed, LIST, 1);
	begin = begin_reply(&seed, RT_IPC_ERROR);
	rt_put_uint(&seed, RT_IPC_UNKNOWN_COMMAND, 4);
	rt_end_sized(&seed, begin);
	begin = begin_reply(&seed, RT_IPC_OK);
	rt_put(&seed, (uint8_t[24]){ 0 }, 24);
	for (int i = 0; i < 5; i++)
		put_text(&seed, "8.0+a");
	rt_end_sized(&seed, begin);
	fuzz_seed(&seed);
}

void fuzz_make_seeds(void)
{
	static const char raw[] = "\0" RT_IPC_MAGIC "\0\x1c\0\x52\5\0\0\2\0\0\0a\0\0";
	struct rt_buffer seed = { 0 };

	rt_put(&seed, raw, sizeof(raw));
	fuzz_seed(&seed);
	for (int command = RT_IPC_COLLECT_TRACING; command <= RT_IPC_COLLECT_TRACING6; command++)
		seed_request(command);
	for (int kind = LIST; kind < KINDS; kind++)
		seed_replies(kind);
	seed_dotnet_replies();
}
