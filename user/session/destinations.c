// SPDX-License-Identifier: MIT
#include "user/session/destinations.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "user/base/address.h"
#include "user/base/log.h"
#include "user/protocol/options/options.h"
#include "user/session/outputs/flight/flight.h"
#include "user/session/unmatched.h"

#define USUAL_STREAM_QUEUE (16 << 20)

static int adopt_client(struct rt_session *session, struct rt_sink **sink)
{
	const struct rt_session_config *config = &session->config;
	int fd = fcntl(config->connection, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		return rt_fail(-errno, "cannot keep a connection: %s; raise the limit on files",
			       rt_strerror(-errno));
	return rt_single_adopt(sink, &session->outputs.feed, config->options.output, fd,
			       config->queue_size);
}

static int open_sink(struct rt_session *session, const struct rt_output_config *output,
		     struct rt_sink **sink)
{
	const struct rt_session_config *config = &session->config;
	const char *conflict = rt_options_conflict(&config->options, output->name);

	if (config->queue_size)
		return adopt_client(session, sink);
	if (conflict)
		return rt_fail(-EINVAL, "%s", conflict);
	/* The rest of a URL may hold a secret. */
	if (rt_is_upload(output->name))
		return rt_fail(
			-EINVAL,
			"the library does not upload to %.*s://; run the program under `ringtrace record -o URL`, or stream to tcp://HOST:PORT",
			(int)strcspn(output->name, ":"), output->name);
	return rt_sink_open(sink, &session->outputs.feed, output, config->parent_lost,
			    (size_t)config->options.buffer_mb << 20 ?: USUAL_STREAM_QUEUE);
}

static void publish_place(struct rt_session *session)
{
	const struct rt_sink *sink = session->sinks[0];
	struct rt_session_status *status = &session->status;

	pthread_mutex_lock(&session->lock);
	memcpy(status->method, session->profile.method, RT_METHOD_SIZE);
	snprintf(status->path, PATH_MAX, "%s", sink ? sink->path : session->config.options.output);
	status->is_file = sink && sink->queue.seekable;
	status->inheritable = status->is_file || session->flight || (sink && sink->queue.remote);
	pthread_mutex_unlock(&session->lock);
}

static int open_own(struct rt_session *session)
{
	const struct rt_own_output *own = &session->config.own;
	struct rt_output *output = own->open(own->context, &session->outputs.feed);

	if (output)
		rt_outputs_add(&session->outputs, output);
	return output ? 0 : -ENOMEM;
}

static int open_flight(struct rt_session *session)
{
	const struct rt_session_config *config = &session->config;
	const char *conflict = rt_options_conflict(&config->options, config->options.output);
	struct rt_flight *flight = NULL;
	int err = conflict ? rt_fail(-EINVAL, "%s", conflict)
			   : rt_flight_open(&flight, &session->outputs.feed, &config->options,
					    config->outputs, config->parent_lost, session->bell);

	if (err)
		return err;
	rt_outputs_add(&session->outputs, rt_flight_attach(flight, &session->pass));
	rt_atomic_store(&session->flight, flight, RELEASE);
	return 0;
}

static int open_sinks(struct rt_session *session)
{
	const struct rt_session_config *config = &session->config;
	struct rt_outputs *outputs = &session->outputs;
	int err = 0;

	for (size_t i = 0; i < config->output_count && !err; i++) {
		err = open_sink(session, &config->outputs[i], &session->sinks[i]);
		if (!session->sinks[i])
			return err;
		rt_outputs_add(outputs, &session->sinks[i]->output);
		if (!err)
			memcpy(config->outputs[i].path, session->sinks[i]->path, PATH_MAX);
	}
	for (size_t i = 0; i < config->output_count && !err; i++) {
		err = rt_sink_start(session->sinks[i]);
		memcpy(config->outputs[i].path, session->sinks[i]->path, PATH_MAX);
	}
	return err;
}

int rt_destinations_open(struct rt_session *session)
{
	int err;

	session->outputs.feed.waits = rt_options_wait_ms(&session->config.options);
	err = session->config.own.open			    ? open_own(session)
	      : rt_options_flight(&session->config.options) ? open_flight(session)
							    : open_sinks(session);
	if (err)
		rt_outputs_abandon(&session->outputs);
	else
		publish_place(session);
	return err;
}

/* A session's counts are those of its first output. */
static void warn_of_own_loss(const struct rt_session *session, const struct rt_sink *sink)
{
	uint64_t events = session->sinks[0]->output.events;

	if (sink->output.events < events)
		rt_log(RINGTRACE_WARNING, "%.500s lacks %lu events that the first output has",
		       sink->path, events - sink->output.events);
}

int rt_destinations_close(struct rt_session *session)
{
	int err = rt_outputs_close(&session->outputs);

	if (session->config.scope != RT_SCOPE_SELF)
		rt_warn_of_unmatched(session->config.options.providers, session->pass.writer);
	if (!session->outputs.first || !session->sinks[0])
		return err;
	for (size_t i = 0; i < session->config.output_count; i++) {
		memcpy(session->config.outputs[i].path, session->sinks[i]->path, PATH_MAX);
		session->config.outputs[i].error = session->sinks[i]->output.error;
		warn_of_own_loss(session, session->sinks[i]);
	}
	publish_place(session);
	return err;
}
