// SPDX-License-Identifier: MIT
#include "user/tools/cli/record/dotnet/follower.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "nettrace/clr.h"
#include "user/base/log.h"
#include "user/base/pqueue.h"
#include "user/base/threads.h"
#include "user/protocol/records/stack.h"
#include "user/tools/cli/record/dotnet/eventpipe.h"
#include "user/tools/cli/record/dotnet/methods.h"

/* Loader, JIT and CompilationDiagnostic, which has R2RGetEntryPoint. Only this level has names. */
#define NAMES NT_PROVIDER_CLR ":0x2000000018:5"
#define NOTHING NT_PROVIDER_CLR ":0x8:1"
#define NAMES_BUFFER_MB 256 /* the runtime takes it only as needed */
#define MAX_EVENT_BYTES ((size_t)32 << 20)
#define MAX_NAME_BYTES ((size_t)256 << 20)
#define MAX_DEFINED ((size_t)64 << 20)
#define SOCKET_TIMEOUT (3 * RT_SECOND)
#define SOCKET_PAUSE_MS 4
#define RUNDOWN_TIMEOUT (30 * RT_SECOND)
#define STOP_TIMEOUT (10 * RT_SECOND)

struct stream {
	struct cli_follower *follower;
	int fd, stop; /* connections, or -1 */
	uint64_t id;
	uint64_t asked;	   /* when it was started */
	uint64_t start;	   /* its own start, on our clock */
	uint64_t deadline; /* 0 until it is told to stop */
	struct nt_reader *reader;
};

struct cli_follower {
	struct cli_dotnet *dotnet;
	pthread_t thread;
	bool joined;
	struct cli_socket socket;
	struct cli_methods methods;
	struct stream rundown, names, events;

	pthread_mutex_t lock; /* of the rest */
	struct cli_follower_status status;
	rt_vector(struct cli_dotnet_item) queue; /* by time */
	uint64_t queued;
	size_t bytes[2]; /* of the names and the events in it */
};

static bool is_before(const struct cli_dotnet_item *a, const struct cli_dotnet_item *b)
{
	return a->time != b->time ? a->time < b->time : a->number < b->number;
}

static size_t size_of(const struct cli_dotnet_item *item)
{
	return item->code ? rt_code_size(item->code) : sizeof(*item->event) + item->event->size;
}

/* An item with nothing in it counts as lost. */
static void post(struct cli_follower *follower, struct cli_dotnet_item item)
{
	size_t *bytes = &follower->bytes[!item.code];

	pthread_mutex_lock(&follower->lock);
	item.number = follower->queued++;
	if ((item.code || item.event) && *bytes < (item.code ? MAX_NAME_BYTES : MAX_EVENT_BYTES) &&
	    rt_pqueue_push(&follower->queue, is_before, item)) {
		*bytes += size_of(&item);
	} else {
		follower->status.lost++;
		free(item.code);
		free(item.event);
	}
	pthread_mutex_unlock(&follower->lock);
}

static void post_code(struct cli_follower *follower, uint64_t time, struct rt_code_change *code)
{
	if (!code)
		return;
	code->time = time;
	post(follower, (struct cli_dotnet_item){ time, .code = code });
}

static void announce(struct cli_follower *follower, bool *fact)
{
	pthread_mutex_lock(&follower->lock);
	*fact = true;
	pthread_mutex_unlock(&follower->lock);
}

static void count_lost(void *context, int64_t time, uint64_t count)
{
	struct cli_follower *follower = ((struct stream *)context)->follower;

	(void)time;
	pthread_mutex_lock(&follower->lock);
	follower->status.lost += count;
	pthread_mutex_unlock(&follower->lock);
}

static int start_stream(struct cli_follower *follower, struct stream *stream,
			struct cli_eventpipe_config config)
{
	stream->asked = rt_now();
	stream->fd = cli_eventpipe_start(&follower->socket, config, &stream->id, CLI_TIMEOUT_MS);
	return MIN(stream->fd, 0);
}

static int start_names(struct cli_follower *follower, struct stream *stream, bool rundown)
{
	struct rt_buffer providers = { 0 };
	int err;

	cli_eventpipe_put_providers(&providers, rundown ? NOTHING : NAMES);
	err = start_stream(
		follower, stream,
		(struct cli_eventpipe_config){ &providers, NAMES_BUFFER_MB, rundown, true });
	rt_buffer_free(&providers);
	return err;
}

static void stop_stream(struct stream *stream, uint64_t timeout)
{
	stream->stop = cli_eventpipe_stop(&stream->follower->socket, stream->id);
	stream->deadline = rt_now() + timeout;
}

/* A runtime finds a hang-up only when it next writes, so one that has not ended is told. */
static void close_stream(struct stream *stream)
{
	if (stream->fd < 0)
		return;
	if (!stream->deadline)
		stop_stream(stream, 0);
	close(stream->fd);
	if (stream->stop >= 0)
		close(stream->stop);
	stream->fd = -1;
}

static ssize_t read_stream(void *context, void *data, size_t size)
{
	struct stream *stream = context;

	for (uint64_t now; (now = rt_now()) < (stream->deadline ?: UINT64_MAX);) {
		struct pollfd watched[] = { { stream->fd, POLLIN, 0 },
					    { stream->follower->dotnet->stopping, POLLIN, 0 } };

		poll(watched, stream->deadline ? 1 : 2,
		     stream->deadline ? (int)((stream->deadline - now) / RT_MS) + 1 : -1);
		if (watched[1].revents)
			stop_stream(stream, STOP_TIMEOUT);
		if (watched[0].revents) {
			ssize_t got = read(stream->fd, data, size);

			/* Its session is over, and another tool's may get its id. */
			if (got <= 0)
				stream->deadline = now;
			return MAX(got, 0);
		}
	}
	return -ETIMEDOUT;
}

/* The reader holds nothing back, as a quiet runtime would not release it. The queue sorts. */
static const struct nt_read_event *next_event(struct stream *stream)
{
	if (!stream->reader) {
		stream->reader = nt_reader_open(&(struct nt_source){ read_stream, stream,
								     count_lost, .max_held = 1,
								     .max_defined = MAX_DEFINED });
		if (!stream->reader || nt_reader_status(stream->reader)->ending == NT_REFUSED)
			return NULL;
		/* Its clock is ours, unless it has a time namespace. */
		stream->start = nt_reader_header(stream->reader)->start;
		if (stream->start < stream->asked || stream->start > rt_now())
			stream->start = stream->asked;
	}
	return nt_reader_next(stream->reader);
}

static uint64_t time_of(const struct stream *stream, const struct nt_read_event *event)
{
	return MIN(stream->start + MAX(event->time, 0), rt_now());
}

static struct cli_dotnet_event *copy_event(const struct nt_read_event *event)
{
	size_t depth = MIN(event->stack->depth, RT_EVENT_FRAMES), words = depth + !!depth;
	struct cli_dotnet_event *copy = malloc(sizeof(*copy) + words * 8 + event->size);

	if (!copy)
		return NULL;
	*copy = (struct cli_dotnet_event){ .schema = event->schema,
					   .tid = event->thread->tid,
					   .size = words * 8 + event->size,
					   .has_stack = depth,
					   .has_activity = event->labels->activity,
					   .has_related = event->labels->related };
	if (copy->has_activity)
		memcpy(copy->activity, event->labels->activity, sizeof(copy->activity));
	if (copy->has_related)
		memcpy(copy->related, event->labels->related, sizeof(copy->related));
	if (depth) {
		copy->data[0] = depth;
		memcpy(copy->data + 1, event->stack->frames, depth * 8);
	}
	memcpy(copy->data + words, event->payload, event->size);
	return copy;
}

/* ProcessInfo would rename the process, and give away its arguments. */
static void *follow_events(void *context)
{
	struct stream *stream = context;

	for (const struct nt_read_event *event; (event = next_event(stream));)
		if (event->schema->naming != NT_NAMES_PROCESS)
			post(stream->follower,
			     (struct cli_dotnet_item){ time_of(stream, event),
						       .event = copy_event(event) });
	close_stream(stream);
	return NULL;
}

/* Its modules come after their methods. */
static int read_rundown(struct cli_follower *follower)
{
	struct stream *stream = &follower->rundown;
	int err = start_names(follower, stream, true);
	struct rt_buffer payloads = { 0 };

	if (err)
		return err;
	stop_stream(stream, RUNDOWN_TIMEOUT);
	for (const struct nt_read_event *event; (event = next_event(stream));) {
		cli_methods_take_module(&follower->methods, event);
		if (event->schema->naming == NT_NAMES_METHOD && payloads.size < MAX_NAME_BYTES) {
			rt_put_varuint(&payloads, event->size);
			rt_put(&payloads, event->payload, event->size);
		}
	}
	close_stream(stream);
	nt_reader_close(stream->reader);
	for (struct rt_cursor in = rt_cursor(payloads.data, payloads.failed ? 0 : payloads.size);
	     rt_cursor_left(&in);)
		post_code(follower, 0, cli_methods_loaded(&follower->methods, rt_take_string(&in)));
	rt_buffer_free(&payloads);
	return 0;
}

/* A method's unload is not needed: whatever next has its addresses replaces it. */
static void follow_names(struct cli_follower *follower)
{
	struct cli_methods *methods = &follower->methods;

	for (const struct nt_read_event *event; (event = next_event(&follower->names));) {
		struct rt_cursor payload = rt_cursor(event->payload, event->size);
		uint64_t time = time_of(&follower->names, event);

		if (event->schema->id == NT_CLR_METHOD_LOAD)
			post_code(follower, time, cli_methods_loaded(methods, payload));
		else if (event->schema->id == NT_CLR_READY_TO_RUN)
			post_code(follower, time, cli_methods_entered(methods, payload, time));
		else
			cli_methods_take_module(methods, event);
	}
}

static bool is_running(pid_t pid)
{
	char path[32], first;

	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	return readlink(path, &first, 1) > 0 || errno != ENOENT;
}

/* A runtime that is starting has no socket yet. */
static int find_socket(struct cli_follower *follower)
{
	struct pollfd stopping = { follower->dotnet->stopping, POLLIN, 0 };
	uint64_t deadline = rt_now() + SOCKET_TIMEOUT;
	struct cli_peer peer;
	int err;

	for (int pause = SOCKET_PAUSE_MS;; pause += pause / 4) {
		err = cli_client_find(&peer, follower->methods.pid, CLI_DOTNET)
			      ?: peer.kind == CLI_DOTNET ? 0
							 : -ENOENT;
		if (!err)
			follower->socket = peer.socket;
		if (err != -ENOENT || rt_now() > deadline || !is_running(follower->methods.pid) ||
		    poll(&stopping, 1, pause))
			return err;
	}
}

static void warn(struct cli_follower *follower, int err)
{
	if (!is_running(follower->methods.pid) || err == -ECONNRESET || err == -ECONNREFUSED ||
	    __atomic_exchange_n(&follower->dotnet->warned, true, __ATOMIC_RELAXED))
		return;
	rt_log(RINGTRACE_WARNING, ".NET process %d gives no names or events: %s",
	       follower->methods.pid,
	       err == -ENOENT
		       ? "it has no diagnostic socket; it needs a TMPDIR that it can write, and no DOTNET_EnableDiagnostics=0"
	       : err == -EREMOTEIO ? "it refused; it must be .NET 8 or later"
				   : cli_client_why(err));
}

static int connect_streams(struct cli_follower *follower)
{
	const struct cli_dotnet *dotnet = follower->dotnet;
	struct cli_eventpipe_config events = { &dotnet->providers, dotnet->buffer_mb,
					       .no_stacks = !dotnet->asked };
	int err = find_socket(follower)
			  ?: start_names(follower, &follower->names, false)
			  ?: start_stream(follower, &follower->events, events);

	if (err)
		return err;
	/* One that waits for a tool at its start goes on, if it is what the user has named. */
	if (follower->socket.pid == dotnet->target)
		cli_client_call(&follower->socket, RT_IPC_RESUME_RUNTIME, NULL,
				&(struct cli_reply){ 0 }, 0);
	announce(follower, &follower->status.connected);
	return 0;
}

static void *follow(void *context)
{
	struct cli_follower *follower = context;
	pthread_t events;
	int err;

	prctl(PR_SET_NAME, "ringtrace-net");
	err = connect_streams(follower)
		      ?: rt_start_thread(&events, follow_events, &follower->events);
	if (!err) {
		err = read_rundown(follower);
		announce(follower, &follower->status.listed);
		follow_names(follower);
		close_stream(&follower->names);
		pthread_join(events, NULL);
	}
	if (err)
		warn(follower, err);
	close_stream(&follower->names);
	close_stream(&follower->events);
	nt_reader_close(follower->names.reader);
	cli_methods_free(&follower->methods);
	announce(follower, &follower->status.listed);
	announce(follower, &follower->status.ended);
	return NULL;
}

struct cli_follower *cli_follower_start(struct cli_dotnet *dotnet, pid_t pid)
{
	struct cli_follower *follower = malloc(sizeof(*follower));
	struct stream unused = { follower, .fd = -1, .stop = -1 };

	if (!follower)
		return NULL;
	*follower = (struct cli_follower){ .dotnet = dotnet,
					   .methods.pid = pid,
					   .rundown = unused,
					   .names = unused,
					   .events = unused,
					   .lock = PTHREAD_MUTEX_INITIALIZER };
	if (!rt_start_thread(&follower->thread, follow, follower))
		return follower;
	free(follower);
	return NULL;
}

struct cli_follower_status cli_follower_status(struct cli_follower *follower)
{
	struct cli_follower_status status;

	pthread_mutex_lock(&follower->lock);
	status = follower->status;
	pthread_mutex_unlock(&follower->lock);
	return status;
}

bool cli_follower_take(struct cli_follower *follower, uint64_t time, struct cli_dotnet_item *item)
{
	bool due;

	pthread_mutex_lock(&follower->lock);
	due = rt_count(&follower->queue) && follower->queue.items->time <= time;
	if (due) {
		*item = rt_pqueue_pop(&follower->queue, is_before);
		follower->bytes[!item->code] -= size_of(item);
	}
	pthread_mutex_unlock(&follower->lock);
	return due;
}

void cli_follower_wait(struct cli_follower *follower)
{
	if (!follower->joined)
		pthread_join(follower->thread, NULL);
	follower->joined = true;
}

void cli_follower_free(struct cli_follower *follower)
{
	cli_follower_wait(follower);
	rt_each(item, &follower->queue) {
		free(item->code);
		free(item->event);
	}
	rt_vector_free(&follower->queue);
	nt_reader_close(follower->events.reader);
	free(follower);
}
