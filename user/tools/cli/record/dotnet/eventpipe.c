// SPDX-License-Identifier: MIT
#include "user/tools/cli/record/dotnet/eventpipe.h"

#include <sys/param.h>

#include "nettrace/clr.h"
#include "nettrace/format.h"
#include "user/protocol/options/providers.h"
#include "user/protocol/records/hooks.h"
#include "user/tools/cli/cli.h"

#define DEFAULT_KEYWORDS 0x100003801d /* dotnet-trace's */

/* Every keyword of the runtime's own provider would include one that forces a collection. */
static uint64_t keywords_of(const struct rt_provider_entry *entry)
{
	return entry->keywords
		       ?: rt_strview_matches(entry->name, NT_PROVIDER_CLR) ? DEFAULT_KEYWORDS
									   : UINT64_MAX;
}

static void put_provider(struct rt_buffer *out, const struct rt_provider_entry *entry)
{
	rt_put_uint(out, keywords_of(entry), 8);
	rt_put_uint(out, entry->level, 4);
	rt_ipc_put_string(out, entry->name.text, entry->name.length);
	rt_ipc_put_string(out, entry->arguments.text, entry->arguments.length);
}

static void put_list(struct rt_buffer *out, struct rt_buffer *entries, uint32_t count)
{
	rt_put_uint(out, count, 4);
	rt_put(out, entries->data, entries->size);
	out->failed |= entries->failed;
	rt_buffer_free(entries);
}

void cli_eventpipe_put_providers(struct rt_buffer *out, const char *list)
{
	struct rt_buffer entries = { 0 };
	uint32_t count = 0;

	for_each_entry(entry, list) {
		put_provider(&entries, &entry);
		count++;
	}
	put_list(out, &entries, count);
}

/* Adds @entry to the one of the runtime's own provider, if it belongs there. */
static bool merge(struct rt_provider_entry *runtime, const struct rt_provider_entry *entry)
{
	if (rt_strview_in(entry->name, RT_PROVIDER_EXCEPTIONS)) {
		runtime->keywords |= NT_CLR_EXCEPTIONS;
	} else if (rt_strview_in(entry->name, RT_PROVIDER_ALLOCATIONS)) {
		runtime->level = RINGTRACE_VERBOSE; /* that of GC/AllocationTick */
	} else if (rt_strview_in(entry->name, NT_PROVIDER_CLR)) {
		runtime->keywords |= keywords_of(entry);
		runtime->level = MAX(runtime->level, entry->level);
	} else {
		return false;
	}
	return true;
}

bool cli_eventpipe_put_events(struct rt_buffer *out, const struct ringtrace_options *options)
{
	struct rt_provider_entry runtime = { rt_strview(NT_PROVIDER_CLR), rt_strview(""),
					     .keywords = NT_CLR_GC, .level = RINGTRACE_INFO };
	struct rt_buffer entries = { 0 };
	bool asked = false;
	uint32_t count = 1;

	for_each_entry(entry, options->providers) {
		if (memchr(entry.name.text, '*', entry.name.length))
			continue;
		if (rt_strview_in(entry.name, NT_PROVIDER_SAMPLES)) {
			cli_note("%s is left out, as we take the samples; --runtime-trace has it",
				 NT_PROVIDER_SAMPLES);
			continue;
		}
		asked = true;
		if (merge(&runtime, &entry))
			continue;
		put_provider(&entries, &entry);
		count++;
	}
	put_provider(&entries, &runtime);
	put_list(out, &entries, count);
	return asked;
}

int cli_eventpipe_start(const struct cli_socket *socket, struct cli_eventpipe_config config,
			uint64_t *id, int timeout_ms)
{
	struct rt_buffer request = { 0 };
	struct cli_reply reply;
	int fd;

	rt_put_uint(&request, config.buffer_mb, 4);
	rt_put_uint(&request, RT_IPC_FORMAT_NETTRACE, 4);
	rt_put_uint(&request, config.rundown, 1);
	if (config.no_stacks)
		rt_put_uint(&request, false, 1);
	rt_put(&request, config.providers->data, config.providers->size);
	fd = cli_client_ask(cli_socket_connect(socket),
			    config.no_stacks ? RT_IPC_COLLECT_TRACING3 : RT_IPC_COLLECT_TRACING2,
			    &request, &reply, timeout_ms);
	if (fd >= 0)
		*id = rt_take_uint(&reply.payload, 8);
	rt_buffer_free(&request);
	return fd;
}

int cli_eventpipe_stop(const struct cli_socket *socket, uint64_t id)
{
	struct rt_buffer request = { .data = (uint8_t *)&id, .size = sizeof(id) };

	return cli_client_send(cli_socket_connect(socket), RT_IPC_STOP_TRACING, &request, NULL, 0);
}
