// SPDX-License-Identifier: MIT
/* `ringtrace record --runtime-trace`: an ordinary client, which saves the runtime's trace. */
#include <errno.h>
#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

#include "nettrace/clr.h"
#include "user/base/log.h"
#include "user/protocol/options/providers.h"
#include "user/session/outputs/packer.h"
#include "user/session/outputs/path.h"
#include "user/tools/cli/cli.h"
#include "user/tools/cli/record/dotnet/eventpipe.h"
#include "user/tools/cli/record/record.h"

/* These two are dotnet-trace's defaults. */
#define BUFFER_MB 256
#define DEFAULT_PROVIDERS NT_PROVIDER_CLR "::4," NT_PROVIDER_SAMPLES "::4"
/* How long a runtime that was told to stop may send nothing. */
#define SILENCE_MS 30000

struct collection {
	const struct cli_request *request;
	const struct cli_socket *socket;
	int signals, stream, output;
	uint64_t id;
	uint64_t started, asked_to_stop, last_heard; /* in ms; 0 for not yet */
	uint32_t tail;				     /* the last bytes, the latest lowest */
	bool over;
	struct rt_packer packer;
	struct rt_session_status status;
};

static int begin(struct collection *collection, struct rt_buffer *providers)
{
	const struct ringtrace_options *options = &collection->request->options;
	const char *list = rt_strview(options->providers ?: "").length ? options->providers
								       : DEFAULT_PROVIDERS;
	struct cli_eventpipe_config config = { providers, options->buffer_mb ?: BUFFER_MB,
					       .rundown = true };
	struct cli_reply reply;

	for_each_entry(entry, list)
		if (memchr(entry.name.text, '*', entry.name.length))
			return cli_wrong_call(
				"record",
				".NET takes no * in '%.*s'; give each provider's whole name",
				RT_STRVIEW(entry.name));
	cli_eventpipe_put_providers(providers, list);
	collection->stream =
		cli_eventpipe_start(collection->socket, config, &collection->id, SILENCE_MS);
	if (collection->stream < 0)
		return cli_fail("cannot trace process %d: %s", collection->socket->pid,
				cli_client_why(collection->stream));
	collection->started = cli_now_ms();
	/* One that waits for a tool at its start goes on. */
	cli_client_call(collection->socket, RT_IPC_RESUME_RUNTIME, NULL, &reply, 0);
	collection->output = rt_path_open(options->output, false, collection->status.path,
					  &collection->status.is_file);
	return collection->output < 0 ? CLI_FAILED : CLI_OK;
}

/* The reply comes only once the rundown has been read, so its connection is just left open. */
static void ask_to_stop(struct collection *collection)
{
	cli_eventpipe_stop(collection->socket, collection->id);
	collection->asked_to_stop = collection->last_heard = cli_now_ms();
}

/* Acts on what is due, and returns how long to sleep. */
static int tick(struct collection *collection)
{
	uint64_t duration = collection->request->options.duration_ms ?: UINT64_MAX;
	uint64_t now = cli_now_ms(), elapsed = now - collection->started;

	cli_status_show_copy(collection->status.stats.bytes, elapsed, collection->asked_to_stop);
	if (collection->asked_to_stop)
		collection->over = now - collection->last_heard > SILENCE_MS;
	else if (elapsed >= duration)
		ask_to_stop(collection);
	else if (duration - elapsed < CLI_TICK_MS)
		return (int)(duration - elapsed);
	return CLI_TICK_MS;
}

static void take_signal(struct collection *collection)
{
	struct signalfd_siginfo info;

	if (!cli_signals_take(collection->signals, &info))
		return;
	if (collection->asked_to_stop)
		collection->over = cli_now_ms() - collection->asked_to_stop > CLI_ECHO_MS;
	else
		ask_to_stop(collection);
}

/* Whether @fd is ready. A signal that comes meanwhile is dealt with. */
static bool await(struct collection *collection, int fd, short events)
{
	struct pollfd watched[] = { { fd, events, 0 }, { collection->signals, POLLIN, 0 } };

	poll(watched, 2, tick(collection));
	if (watched[1].revents)
		take_signal(collection);
	return watched[0].revents && !collection->over;
}

/* A pipe gets no more than it takes at once, so that a stalled reader cannot keep us. */
static int save(struct collection *collection, const uint8_t *bytes, size_t size)
{
	size_t most = collection->status.is_file ? size : PIPE_BUF;

	while (size && !collection->over) {
		ssize_t done = await(collection, collection->output, POLLOUT)
				       ? write(collection->output, bytes, MIN(size, most))
				       : 0;

		if (done < 0)
			return -errno;
		size -= done;
		bytes += done;
		collection->status.stats.bytes += done;
	}
	return 0;
}

static void copy(struct collection *collection)
{
	struct rt_buffer *frame = &collection->packer.frame;
	uint8_t bytes[1 << 16];
	ssize_t size = read(collection->stream, bytes, sizeof(bytes));

	collection->over = size <= 0;
	if (collection->over)
		return;
	for (ssize_t i = MAX(size - 4, 0); i < size; i++)
		collection->tail = collection->tail << 8 | bytes[i];
	if (rt_path_is_packed(collection->status.path)) {
		rt_buffer_clear(frame);
		rt_pack_start(&collection->packer, frame, bytes, size);
		collection->status.error =
			frame->failed ? -ENOMEM : save(collection, frame->data, frame->size);
	} else {
		collection->status.error = save(collection, bytes, size);
	}
	collection->last_heard = cli_now_ms();
}

static int follow(struct collection *collection)
{
	while (!collection->over && !collection->status.error)
		if (await(collection, collection->stream, POLLIN))
			copy(collection);
	cli_status_hide();
	if (collection->status.error)
		return cli_fail("cannot write %s: %s", collection->status.path,
				rt_strerror(collection->status.error));
	/* An object's end and a null reference; from version 6 on, an empty block. */
	cli_status_copy_summary(&collection->status, cli_now_ms() - collection->started,
				(uint16_t)collection->tail == 0x0601 ||
					(!collection->tail && collection->asked_to_stop));
	return CLI_OK;
}

int cli_dotnet_record(const struct cli_request *request, const struct cli_socket *socket,
		      int signals)
{
	struct collection collection = { request, socket, .signals = signals };
	struct rt_buffer message = { 0 };
	int result = begin(&collection, &message) ?: follow(&collection);

	/* A runtime finds a hang-up only when it next writes. */
	if (collection.started && !collection.asked_to_stop)
		ask_to_stop(&collection);
	rt_buffer_free(&message);
	rt_packer_free(&collection.packer);
	return result;
}
