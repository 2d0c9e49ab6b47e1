// SPDX-License-Identifier: MIT
/* `ringtrace list` and `ringtrace capture`: what a running program's providers have to give. */
#include <errno.h>
#include <signal.h>

#include "user/cli/cli.h"
#include "user/cli/client.h"
#include "user/cli/json.h"
#include "user/session/schema.h"

#define MAX_LIST_SIZE (64 << 20)

static const char list_help[] =
	"Usage: ringtrace list [--json] -p PID\n\n"
	"Lists the providers of a running program, with their events and fields.\n\n"
	"  -p, --pid PID  one that `ringtrace ps` shows\n"
	"      --json     {provider: [{name, id, level, keywords, fields: [{name, type}]}]}\n";

static const char capture_help[] =
	"Usage: ringtrace capture -p PID [PROVIDER]\n\n"
	"Has a running program write its current state into the sessions that are recording it.\n"
	"PROVIDER may hold *; the default is all.\n\n"
	"  -p, --pid PID  one that `ringtrace ps` shows\n";

static const char *const levels[] = { "always",	 "critical",	  "error",
				      "warning", "informational", "verbose" };

static const char *const types[] = {
	[RINGTRACE_TYPE_I8] = "i8",	[RINGTRACE_TYPE_U8] = "u8",
	[RINGTRACE_TYPE_I16] = "i16",	[RINGTRACE_TYPE_U16] = "u16",
	[RINGTRACE_TYPE_I32] = "i32",	[RINGTRACE_TYPE_U32] = "u32",
	[RINGTRACE_TYPE_I64] = "i64",	[RINGTRACE_TYPE_U64] = "u64",
	[RINGTRACE_TYPE_F32] = "f32",	[RINGTRACE_TYPE_F64] = "f64",
	[RINGTRACE_TYPE_BOOL] = "bool", [RINGTRACE_TYPE_GUID] = "guid",
	[RINGTRACE_TYPE_STR] = "str",
};

/* Returns an exit status. Leaves the @operands at most from optind on. */
static int find_program(int argc, char **argv, bool *json, int operands, struct cli_peer *peer)
{
	static const struct option options[] = { { "json", no_argument, NULL, 'j' },
						 { "pid", required_argument, NULL, 'p' },
						 { 0 } };
	pid_t pid = 0;
	int key, err;

	while ((key = cli_option(argc, argv, "p:", options + !json,
				 json ? list_help : capture_help)) != -1) {
		if (key == 'p' && cli_parse_pid(&pid, optarg))
			return CLI_WRONG_CALL;
		if (key == 'j' && json)
			*json = true;
	}
	if (!pid)
		return cli_wrong_call(argv[0],
				      "give a process with -p PID; `ringtrace ps` lists them");
	if (argc - optind > operands)
		return cli_wrong_call(argv[0], "unexpected '%s'", argv[optind + operands]);
	if (kill(pid, 0) && errno == ESRCH)
		return cli_fail("there is no process %d", pid);
	err = cli_client_find(peer, pid, CLI_RINGTRACE);
	if ((err && err != -EBUSY) || peer->kind == CLI_SILENT)
		return cli_fail("cannot ask process %d: %s", pid,
				cli_client_why(err ?: -ETIMEDOUT));
	if (peer->kind == CLI_DOTNET)
		return cli_fail(
			"process %d is .NET, which has no such command; `ringtrace record -p %d` traces it",
			pid, pid);
	return CLI_OK;
}

/* -EAGAIN if the program loaded or unloaded events between two pages. */
static int fetch(const struct cli_socket *socket, struct nt_buffer *all)
{
	struct cli_reply reply;
	size_t size = 0;

	nt_buffer_clear(all);
	do {
		uint32_t offset = all->size;
		struct nt_buffer payload = { .data = (uint8_t *)&offset, .size = sizeof(offset) };
		int err = cli_client_call(socket, RT_IPC_LIST_EVENTS, &payload, &reply,
					  CLI_PATIENCE_MS);
		size_t before = size;

		if (err)
			return err;
		size = nt_take_uint(&reply.payload, 4);
		if (offset && size != before)
			return -EAGAIN;
		if (size > MAX_LIST_SIZE || (size && !nt_left(&reply.payload)))
			return -EPROTO;
		nt_put(all, reply.payload.at, nt_left(&reply.payload));
	} while (all->size < size && !all->failed);
	return all->failed ? -ENOMEM : 0;
}

static void add_event(json_object *providers, const struct nt_schema *schema,
		      const struct rt_layout *layout)
{
	json_object *events =
		json_object_object_get(providers, schema->provider)
			?: cli_json_add(providers, schema->provider, json_object_new_array());
	json_object *event = cli_json_add(events, NULL, json_object_new_object()), *fields;
	char text[32];

	cli_json_add(event, "name", json_object_new_string(schema->name));
	cli_json_add(event, "id", json_object_new_int64(schema->id));
	cli_json_add(event, "level", json_object_new_int((uint8_t)schema->level));
	snprintf(text, sizeof(text), "0x%lx", schema->keywords);
	cli_json_add(event, "keywords", json_object_new_string(text));
	fields = cli_json_add(event, "fields", json_object_new_array());
	for (size_t i = 0; i < layout->count; i++) {
		json_object *field = cli_json_add(fields, NULL, json_object_new_object());
		unsigned type = layout->types[i];

		snprintf(text, sizeof(text), "%s%s", types[type & ~RINGTRACE_TYPE_ARRAY],
			 type & RINGTRACE_TYPE_ARRAY ? "[]" : "");
		cli_json_add(field, "name", json_object_new_string(schema->fields[i].name));
		cli_json_add(field, "type", json_object_new_string(text));
	}
}

static int number_of(json_object *object, const char *key)
{
	return json_object_get_int(json_object_object_get(object, key));
}

static const char *text_of(json_object *object, const char *key)
{
	return json_object_get_string(json_object_object_get(object, key));
}

static int by_id(const void *a, const void *b)
{
	return number_of(*(json_object *const *)a, "id") -
	       number_of(*(json_object *const *)b, "id");
}

/* An event that several shared objects declare is listed once. */
static json_object *gather(const struct nt_buffer *all)
{
	json_object *providers = cli_allocated(json_object_new_object());
	struct nt_cursor in = nt_cursor(all->data, all->size);
	struct nt_table seen = { 0 };

	while (nt_left(&in)) {
		struct nt_cursor packed = nt_take(&in, nt_take_uint(&in, 4));
		struct nt_field fields[RINGTRACE_MAX_FIELDS];
		uint32_t known = seen.count;
		struct nt_schema schema;
		struct rt_layout layout;

		if (nt_table_intern(&seen, packed.at, nt_left(&packed)) == (int)known &&
		    rt_schema_unpack(packed.at, nt_left(&packed), &schema, fields, &layout))
			add_event(providers, &schema, &layout);
	}
	nt_table_free(&seen);
	json_object_object_foreach(providers, name, events)
	{
		(void)name;
		json_object_array_sort(events, by_id);
	}
	return providers;
}

static void print_event(json_object *event)
{
	json_object *fields = json_object_object_get(event, "fields");
	unsigned level = number_of(event, "level");

	printf("%7d  %-13s  %-10s  ", number_of(event, "id"),
	       levels[level <= RINGTRACE_VERBOSE ? level : RINGTRACE_VERBOSE],
	       text_of(event, "keywords"));
	rt_put_text(stdout, text_of(event, "name"));
	putchar('(');
	for (size_t i = 0; i < json_object_array_length(fields); i++) {
		json_object *field = json_object_array_get_idx(fields, i);

		printf("%s%s ", i ? ", " : "", text_of(field, "type"));
		rt_put_text(stdout, text_of(field, "name"));
	}
	puts(")");
}

static void print_providers(json_object *providers)
{
	if (json_object_object_length(providers))
		puts("     ID  LEVEL          KEYWORDS    EVENT");
	else
		cli_note("the program declares no events");
	json_object_object_foreach(providers, name, events)
	{
		rt_put_text(stdout, name);
		putchar('\n');
		for (size_t i = 0; i < json_object_array_length(events); i++)
			print_event(json_object_array_get_idx(events, i));
	}
}

int cli_list(int argc, char **argv)
{
	struct nt_buffer all = { 0 };
	json_object *providers;
	struct cli_peer peer = { 0 };
	bool json = false;
	int err = find_program(argc, argv, &json, 0, &peer);

	if (err)
		return err;
	err = -EAGAIN;
	for (int tries = 0; tries < 10 && err == -EAGAIN; tries++)
		err = fetch(&peer.socket, &all);
	providers = err ? NULL : gather(&all);
	nt_buffer_free(&all);
	if (err)
		return cli_fail("cannot ask process %d: %s", peer.socket.pid, cli_client_why(err));
	if (json) {
		cli_json_print(providers);
		putchar('\n');
	} else {
		print_providers(providers);
	}
	json_object_put(providers);
	return CLI_OK;
}

int cli_capture(int argc, char **argv)
{
	struct nt_buffer payload = { 0 };
	struct cli_reply reply;
	struct cli_peer peer = { 0 };
	int err = find_program(argc, argv, NULL, 1, &peer);
	const char *name = optind < argc ? argv[optind] : "";

	if (err)
		return err;
	rt_ipc_put_string(&payload, name, strlen(name));
	err = cli_client_call(&peer.socket, RT_IPC_CAPTURE, &payload, &reply, CLI_PATIENCE_MS);
	nt_buffer_free(&payload);
	if (err)
		return cli_fail("cannot ask process %d: %s", peer.socket.pid, cli_client_why(err));
	if (!nt_take_uint(&reply.payload, 4))
		return cli_fail(
			"no session of process %d listens to such a provider with a callback; start one first",
			peer.socket.pid);
	return CLI_OK;
}
