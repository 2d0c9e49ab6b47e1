// SPDX-License-Identifier: MIT
/* `ringtrace list`: a running program's providers and events. */
#include <errno.h>
#include <stdlib.h>

#include "user/base/map.h"
#include "user/protocol/records/schema.h"
#include "user/tools/cli/cli.h"
#include "user/tools/cli/client/client.h"
#include "user/trace/model/json.h"

#define MAX_LIST_SIZE (64 << 20)

static const char help[] =
	"Usage: ringtrace list [--json] -p PID\n\n"
	"Lists the providers of a running program, with their events and fields.\n\n"
	"  -p, --pid PID  one that `ringtrace ps` shows\n"
	"      --json     {provider: [{name, id, level, keywords, fields: [{name, type}]}]}\n";

static const char *const levels[] = { "always",	 "critical",	  "error",
				      "warning", "informational", "verbose" };

static const char *const types[] = {
	[RINGTRACE_TYPE_I8] = "i8",	[RINGTRACE_TYPE_U8] = "u8",
	[RINGTRACE_TYPE_I16] = "i16",	[RINGTRACE_TYPE_U16] = "u16",
	[RINGTRACE_TYPE_I32] = "i32",	[RINGTRACE_TYPE_U32] = "u32",
	[RINGTRACE_TYPE_I64] = "i64",	[RINGTRACE_TYPE_U64] = "u64",
	[RINGTRACE_TYPE_F32] = "f32",	[RINGTRACE_TYPE_F64] = "f64",
	[RINGTRACE_TYPE_BOOL] = "bool", [RINGTRACE_TYPE_GUID] = "guid",
	[RINGTRACE_TYPE_STR] = "str",	[NT_OBJECT] = "object",
};

/* -EAGAIN if the program loaded or unloaded events between two pages. */
static int fetch(const struct cli_socket *socket, struct rt_buffer *all)
{
	struct cli_reply reply;
	size_t size = 0;

	rt_buffer_clear(all);
	do {
		uint32_t offset = all->size;
		struct rt_buffer payload = { .data = (uint8_t *)&offset, .size = sizeof(offset) };
		int err = cli_client_call(socket, RT_IPC_LIST_EVENTS, &payload, &reply,
					  CLI_TIMEOUT_MS);
		size_t before = size;

		if (err)
			return err;
		size = rt_take_uint(&reply.payload, 4);
		if (offset && size != before)
			return -EAGAIN;
		if (size > MAX_LIST_SIZE || (size && !rt_cursor_left(&reply.payload)))
			return -EPROTO;
		rt_put(all, reply.payload.at, rt_cursor_left(&reply.payload));
	} while (all->size < size && !all->failed);
	return all->failed ? -ENOMEM : 0;
}

struct event {
	struct nt_schema schema; /* but for its @fields, which move */
	struct nt_field fields[RINGTRACE_MAX_FIELDS];
	struct rt_layout layout;
};

static int by_provider_and_id(const void *left, const void *right)
{
	const struct nt_schema *a = left, *b = right;

	return strcmp(a->provider, b->provider) ?: RT_ORDER(a->id, b->id);
}

/* They point into @all, and end with a zeroed one. What several objects declare is there once. */
static struct event *gather(const struct rt_buffer *all)
{
	struct rt_cursor in = rt_cursor(all->data, all->size);
	rt_map(struct event) events = { 0 };
	struct event event, *sorted;

	while (rt_cursor_left(&in)) {
		struct rt_cursor packed = rt_take(&in, rt_take_uint(&in, 4));
		size_t size = rt_cursor_left(&packed);

		if (rt_schema_unpack(packed.at, size, &event.schema, event.fields, &event.layout))
			*(struct event *)cli_allocated(rt_map_put(&events, packed.at, size)) =
				event;
	}
	sorted = cli_allocated(rt_map_sorted(&events, by_provider_and_id));
	rt_dict_free(&events.dict);
	return sorted;
}

static bool is_of(const struct event *event, const char *provider)
{
	return event->schema.provider && !strcmp(event->schema.provider, provider);
}

static const char *type_name(char text[32], unsigned type)
{
	snprintf(text, 32, "%s%s", types[type & ~RINGTRACE_TYPE_ARRAY],
		 type & RINGTRACE_TYPE_ARRAY ? "[]" : "");
	return text;
}

static void put_event(yajl_gen json, const struct event *event)
{
	char text[32];

	rt_json_object(json, NULL);
	rt_json_string(json, "name", event->schema.name);
	rt_json_unsigned(json, "id", event->schema.id);
	rt_json_unsigned(json, "level", (uint8_t)event->schema.level);
	snprintf(text, sizeof(text), "0x%lx", event->schema.keywords);
	rt_json_string(json, "keywords", text);
	rt_json_list(json, "fields");
	for (size_t i = 0; i < event->layout.count; i++) {
		rt_json_object(json, NULL);
		rt_json_string(json, "name", event->fields[i].name);
		rt_json_string(json, "type", type_name(text, event->layout.types[i]));
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
	yajl_gen_map_close(json);
}

static void print_json(const struct event *event)
{
	yajl_gen json = cli_allocated(rt_json_open(stdout));

	rt_json_object(json, NULL);
	for (const char *provider; (provider = event->schema.provider);) {
		rt_json_list(json, provider);
		while (is_of(event, provider))
			put_event(json, event++);
		yajl_gen_array_close(json);
	}
	yajl_gen_map_close(json);
	yajl_gen_free(json);
	putchar('\n');
}

static void print_event(const struct event *event)
{
	unsigned level = (uint8_t)event->schema.level;
	char text[32];

	printf("%7u  %-13s  0x%-8lx  ", event->schema.id,
	       levels[level <= RINGTRACE_VERBOSE ? level : RINGTRACE_VERBOSE],
	       event->schema.keywords);
	rt_put_text(stdout, event->schema.name);
	putchar('(');
	for (size_t i = 0; i < event->layout.count; i++) {
		printf("%s%s ", i ? ", " : "", type_name(text, event->layout.types[i]));
		rt_put_text(stdout, event->fields[i].name);
	}
	puts(")");
}

static void print_text(const struct event *event)
{
	if (event->schema.provider)
		puts("     ID  LEVEL          KEYWORDS    EVENT");
	else
		cli_note("the program declares no events");
	for (const char *provider; (provider = event->schema.provider);) {
		rt_put_line(stdout, "%s", provider);
		while (is_of(event, provider))
			print_event(event++);
	}
}

int cli_list(int argc, char **argv)
{
	struct rt_buffer all = { 0 };
	struct cli_peer peer = { 0 };
	bool json = false;
	int err = cli_client_reach(argc, argv, help, &json, 0, &peer);

	if (err)
		return err;
	err = -EAGAIN;
	for (int tries = 0; tries < 10 && err == -EAGAIN; tries++)
		err = fetch(&peer.socket, &all);
	if (!err) {
		struct event *events = gather(&all);

		(json ? print_json : print_text)(events);
		free(events);
	}
	rt_buffer_free(&all);
	return err ? cli_cannot_ask(peer.socket.pid, err) : CLI_OK;
}
