// SPDX-License-Identifier: MIT
/* Takes connections, and tells live streams from HTTP by their first byte. */
#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "nettrace/format.h"
#include "user/base/files.h"
#include "user/base/log.h"
#include "user/tools/collector/http.h"
#include "user/tools/collector/ingest_result.h"
#include "user/tools/collector/listener.h"
#include "user/tools/collector/live.h"
#include "user/tools/collector/retention.h"

#define FDS_EACH 3 /* a socket, a segment, and its compressed copy or a folder */
#define FDS_SPARE 64
#define PAUSE_MS 10

struct client {
	struct rt_collector *collector;
	struct rt_sockaddr address;
	int socket;
	bool may_stream;
};

/* 0 if there is none within the idle time. */
static char first_byte(const struct client *client)
{
	const struct rt_collector *collector = client->collector;
	struct pollfd fds[] = { { client->socket, POLLIN, 0 }, { collector->stop, POLLIN, 0 } };
	char byte = 0;

	poll(fds, 2, collector->options.idle_seconds * 1000);
	recv(client->socket, &byte, 1, MSG_PEEK | MSG_DONTWAIT);
	return byte;
}

static void *dispatch(void *context)
{
	struct client *client = context;
	struct rt_collector *collector = client->collector;
	char host[NI_MAXHOST], byte = first_byte(client);
	bool stream = byte == NT_MAGIC[0]; /* which begins neither TLS nor a method of ours */

	if (stream && client->may_stream)
		rt_live_serve(collector, client->socket, rt_sockaddr_host(&client->address, host));
	else if (stream)
		rt_ingest_note(RT_STREAMS_OFF, rt_sockaddr_host(&client->address, host));
	if (stream || !byte)
		close(client->socket);
	else
		MHD_add_connection(collector->http, client->socket, &client->address.any,
				   client->address.size);
	free(client);
	collector->own_connections--;
	return NULL;
}

static int start_thread(const struct client *arrived)
{
	struct client *client = malloc(sizeof(*client));
	pthread_t thread;
	int err;

	if (!client)
		return -ENOMEM;
	*client = *arrived;
	arrived->collector->own_connections++;
	err = -pthread_create(&thread, NULL, dispatch, client);
	if (!err)
		return -pthread_detach(thread);
	arrived->collector->own_connections--;
	free(client);
	return err;
}

static void turn_away(const struct client *client, int why)
{
	static const char busy[] = "HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\n"
				   "Content-Length: 0\r\nConnection: close\r\n\r\n";
	char host[NI_MAXHOST];

	rt_ingest_note(why, rt_sockaddr_host(&client->address, host));
	if (!client->collector->options.certificate)
		send(client->socket, busy, sizeof(busy) - 1, MSG_DONTWAIT);
	close(client->socket);
}

static bool accept_one(struct rt_collector *collector, const struct rt_listener *listener)
{
	struct client client = {
		.collector = collector,
		.address.size = sizeof(client.address.local),
		.may_stream = rt_sockaddr_is_local(&listener->address)
				      ? collector->options.local_streams
				      : collector->options.remote_streams,
	};
	int result = RT_CROWDED;

	client.socket =
		accept4(listener->fd, &client.address.any, &client.address.size, SOCK_CLOEXEC);
	if (client.socket < 0) {
		if (errno != EAGAIN && errno != ECONNABORTED) {
			rt_ingest_note(-errno, listener->text);
			poll(NULL, 0, PAUSE_MS);
		}
		return false;
	}
	if (rt_connections(collector) < collector->options.max_connections)
		result = start_thread(&client);
	if (result)
		turn_away(&client, result);
	return true;
}

static void accept_until_signal(struct rt_collector *collector, const struct rt_listener *listeners,
				int signals)
{
	size_t count = collector->options.listen_count;
	struct pollfd fds[RT_MAX_LISTENERS + 1] = { { signals, POLLIN, 0 } };

	for (size_t i = 0; i < count; i++) {
		fds[i + 1] = (struct pollfd){ listeners[i].fd, POLLIN, 0 };
		rt_listener_announce(&listeners[i], collector->options.certificate);
	}
	while (!fds[0].revents) {
		poll(fds, count + 1, -1);
		for (size_t i = 0; i < count; i++)
			if (fds[i + 1].revents)
				accept_one(collector, &listeners[i]);
	}
	/* A live stream that still waits in the queue has sent its data all the same. */
	for (size_t i = 0; i < count; i++)
		for (int left = SOMAXCONN; left && accept_one(collector, &listeners[i]);)
			left--;
}

static int serve(struct rt_collector *collector, struct rt_listener *listeners, int signals)
{
	pthread_t retention;
	int err = rt_http_start(collector);

	if (err)
		return err;
	err = rt_retention_start(collector, &retention);
	if (!err) {
		accept_until_signal(collector, listeners, signals);
		for (size_t i = 0; i < collector->options.listen_count; i++)
			rt_listener_close(&listeners[i]);
		collector->store.closing = true;
		eventfd_write(collector->stop, 1);
		while (collector->own_connections)
			poll(NULL, 0, PAUSE_MS);
		pthread_join(retention, NULL);
	}
	MHD_stop_daemon(collector->http);
	return err;
}

/* The soft limit is often 1024, for the sake of select(). */
static void fit_descriptors(struct rt_collector_options *options)
{
	uint64_t most = rt_allow_many_files();

	if (most >= options->max_connections * FDS_EACH + FDS_SPARE)
		return;
	options->max_connections = most > FDS_SPARE + FDS_EACH ? (most - FDS_SPARE) / FDS_EACH : 1;
	rt_log(RINGTRACE_WARNING,
	       "the limit on open files allows only %" PRIu64
	       " connections; raise it with ulimit -n",
	       options->max_connections);
}

/* Before any thread starts, as they inherit the mask. */
static int take_signals(void)
{
	sigset_t ending;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&ending);
	sigaddset(&ending, SIGTERM);
	sigaddset(&ending, SIGINT);
	pthread_sigmask(SIG_BLOCK, &ending, NULL);
	return signalfd(-1, &ending, SFD_CLOEXEC);
}

static int run(const struct rt_collector_options *options, struct rt_listener *listeners)
{
	struct rt_collector collector = { .options = *options };
	int signals, err = rt_store_open(&collector.store, options->dir);

	if (err)
		return err;
	fit_descriptors(&collector.options);
	mallopt(M_ARENA_MAX, 1); /* or each thread's arena would keep the memory of a pass */
	signals = take_signals();
	collector.stop = eventfd(0, EFD_CLOEXEC);
	if (signals < 0 || collector.stop < 0)
		err = rt_fail(-EMFILE, "cannot start: %s", rt_strerror(-errno));
	else
		err = serve(&collector, listeners, signals);
	close(collector.stop);
	close(signals);
	rt_store_close(&collector.store);
	return err;
}

static int check_reach(const struct rt_collector_options *options,
		       const struct rt_listener *listener)
{
	if (rt_sockaddr_is_local(&listener->address))
		return 0;
	if (!options->token && !options->no_token)
		return rt_fail(
			-EINVAL,
			"other machines can reach %s; set RINGTRACE_TOKEN, or give --token-file, or --no-token to let anyone in",
			listener->text);
	if (options->token && !options->certificate)
		rt_log(RINGTRACE_WARNING,
		       "the token travels to %s unencrypted; see --tls-cert and --tls-key",
		       listener->text);
	return 0;
}

int rt_collect(const struct rt_collector_options *options)
{
	struct rt_listener listeners[RT_MAX_LISTENERS] = { 0 };
	size_t count = 0;
	int err = 0;

	while (!err && count < options->listen_count) {
		struct rt_listener *listener = &listeners[count];

		err = rt_listener_parse(listener, options->listen[count++])
			      ?: check_reach(options, listener) ?: rt_listener_open(listener);
	}
	err = err ?: run(options, listeners);
	while (count)
		rt_listener_close(&listeners[--count]);
	return err;
}
