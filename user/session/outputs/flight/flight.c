// SPDX-License-Identifier: MIT
#include "user/session/outputs/flight/flight.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>

#include "user/base/log.h"
#include "user/protocol/options/trigger.h"
#include "user/session/outputs/flight/job.h"

/* The size of a window that is given only as a time. */
#define DEFAULT_BYTES (128 << 20)
#define BUSY_PERIOD (10 * RT_MS)
/* For a client, once the session has ended. */
#define LAST_TIMEOUT (2 * RT_SECOND)

struct rt_flight {
	struct rt_output output;
	struct rt_window window;
	struct rt_snapshot_files files;
	struct rt_trigger trigger;
	uint32_t *bell;
	uint64_t snapshots;
	bool size_given, warned; /* of a window that its default size cuts short */

	/* For the program, a trigger or the recorder. */
	uint64_t asked; /* when one is due, or RT_NEVER */
	uint64_t allowed;
	struct rt_job own;
	int error; /* the first of these that failed */

	/* For a client, who has a job of its own so that a slow one delays no other. */
	pthread_mutex_t lock;
	uint64_t wanted; /* since when its job waits, or RT_NEVER */
	struct rt_job served;
	bool send, ended;
};

static void take(struct rt_flight *flight, struct rt_job *job, bool send)
{
	if (!send)
		rt_snapshot_files_name(&flight->files, job->snapshot.path);
	rt_snapshot_take(&job->snapshot, &flight->window, flight->output.feed, ++flight->snapshots,
			 basename(flight->files.config->name));
	sem_post(&job->taken);
}

static void take_own(struct rt_flight *flight)
{
	int earlier, err;

	rt_atomic_store(&flight->asked, RT_NEVER, RELAXED);
	flight->allowed = flight->output.feed->boundary.time + RT_SNAPSHOT_INTERVAL;
	earlier = rt_job_join(&flight->own);
	err = rt_job_start(&flight->own, &flight->files, -1);
	flight->error = flight->error ?: earlier ?: err;
	if (err)
		rt_log(RINGTRACE_ERROR, "cannot save a snapshot: %s; raise the limit on threads",
		       rt_strerror(err));
	else
		take(flight, &flight->own, false);
}

static void take_served(struct rt_flight *flight, uint64_t time)
{
	pthread_mutex_lock(&flight->lock);
	if (flight->wanted <= time) {
		rt_atomic_store(&flight->wanted, RT_NEVER, RELAXED);
		take(flight, &flight->served, flight->send);
	}
	pthread_mutex_unlock(&flight->lock);
}

static uint64_t own_due(const struct rt_flight *flight)
{
	return rt_job_busy(&flight->own)
		       ? RT_NEVER
		       : MAX(rt_atomic_load(&flight->asked, RELAXED), flight->allowed);
}

static void write_block(struct rt_output *output, const void *block, size_t size)
{
	struct rt_flight *flight = (struct rt_flight *)output;

	rt_window_add(&flight->window, output->feed->boundary, block, size);
	output->events = output->feed->totals.events; /* those that age out are not lost */
	output->bytes = flight->window.bytes;
}

static struct rt_due due(struct rt_output *output)
{
	struct rt_flight *flight = (struct rt_flight *)output;
	struct rt_due due = rt_window_due(&flight->window);
	uint64_t own = own_due(flight), wanted = rt_atomic_load(&flight->wanted, RELAXED);

	due.time = MIN(due.time, MIN(own, wanted));
	return due;
}

static void boundary(struct rt_output *output, bool is_due)
{
	struct rt_flight *flight = (struct rt_flight *)output;
	uint64_t time = output->feed->boundary.time;

	(void)is_due;
	if (!rt_window_close_piece(&flight->window, time))
		rt_log(RINGTRACE_WARNING,
		       "out of memory, so the flight recorder starts over; make it smaller");
	if (flight->window.overflowed && !flight->size_given && !flight->warned) {
		rt_log(RINGTRACE_WARNING,
		       "the flight recorder's %d MB hold less than the time that was asked for; give it a size too, as in 30s,512MB",
		       DEFAULT_BYTES >> 20);
		flight->warned = true;
	}
	if (own_due(flight) <= time)
		take_own(flight);
	take_served(flight, time);
}

static uint64_t pump(struct rt_output *output, uint64_t ns)
{
	struct rt_flight *flight = (struct rt_flight *)output;
	uint64_t own = own_due(flight), now = rt_now();

	(void)ns;
	output->busy =
		rt_atomic_load(&flight->asked, RELAXED) != RT_NEVER || rt_job_busy(&flight->own);
	if (rt_atomic_load(&flight->wanted, RELAXED) != RT_NEVER || own <= now)
		return RT_MS;
	return own != RT_NEVER ? own - now : output->busy ? BUSY_PERIOD : RT_NEVER;
}

static void end(struct rt_output *output)
{
	struct rt_flight *flight = (struct rt_flight *)output;

	pthread_mutex_lock(&flight->lock);
	flight->ended = true;
	pthread_mutex_unlock(&flight->lock);
	take_served(flight, RT_NEVER - 1);
	rt_atomic_store(&flight->served.deadline, rt_now() + LAST_TIMEOUT, RELAXED);
	if (rt_atomic_load(&flight->asked, RELAXED) != RT_NEVER)
		take_own(flight);
	output->error = rt_job_join(&flight->own);
	rt_job_join(&flight->served);
	output->busy = false;
	output->error = flight->error ?: output->error;
}

static void close_flight(struct rt_output *output)
{
	struct rt_flight *flight = (struct rt_flight *)output;

	rt_window_free(&flight->window);
	rt_retention_close(&flight->files.retention);
}

int rt_flight_open(struct rt_flight **out, const struct rt_feed *feed,
		   const struct ringtrace_options *options, const struct rt_output_config *files,
		   bool forked, uint32_t *bell)
{
	static const struct rt_output_ops ops = { write_block, due, boundary,
						  pump,	       end, close_flight };
	struct rt_flight *flight = malloc(sizeof(*flight));
	int err;

	if (!flight)
		return rt_fail(-ENOMEM, "cannot start a flight recorder: out of memory");
	*flight = (struct rt_flight){
		.output = { .ops = &ops, .feed = feed },
		.window = { .most_ns = options->flight_ms * RT_MS,
			    .most_bytes = options->flight_bytes ?: DEFAULT_BYTES },
		.files = { .config = files, .forked = forked },
		.bell = bell,
		.size_given = options->flight_bytes,
		.asked = RT_NEVER,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.wanted = RT_NEVER,
	};
	rt_trigger_parse(&flight->trigger, options->trigger);
	err = rt_snapshot_files_open(&flight->files);
	if (err)
		free(flight);
	else
		*out = flight;
	return err;
}

/* The snapshot waits for what follows the span, but not until that has left the window. */
static void on_span(struct rt_flight *flight, const char *name, uint64_t duration_ns)
{
	if (rt_trigger_fires(&flight->trigger, name, duration_ns))
		rt_flight_ask(flight, MIN((flight->window.most_ns ?: RT_SECOND) / 4, RT_SECOND));
}

struct rt_output *rt_flight_attach(struct rt_flight *flight, struct rt_pass *pass)
{
	pass->flight = flight;
	pass->on_snapshot = rt_flight_ask;
	pass->on_span = flight->trigger.count ? on_span : NULL;
	return &flight->output;
}

void rt_flight_ask(struct rt_flight *flight, uint64_t delay)
{
	uint64_t time = rt_now() + delay, asked = rt_atomic_load(&flight->asked, RELAXED);

	while (time < asked && !__atomic_compare_exchange_n(&flight->asked, &asked, time, true,
							    __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		continue;
}

static uint32_t begin_serving(struct rt_flight *flight, int connection, bool send)
{
	int fd;

	if (flight->ended)
		return RT_IPC_FAIL;
	if (rt_job_busy(&flight->served))
		return RT_IPC_TOO_MANY_SESSIONS;
	rt_job_join(&flight->served);
	fd = fcntl(connection, F_DUPFD_CLOEXEC, 0);
	if (fd < 0 || rt_job_start(&flight->served, &flight->files, fd))
		return RT_IPC_FAIL;
	flight->send = send;
	rt_atomic_store(&flight->wanted, rt_now(), RELAXED);
	rt_bell_ring(flight->bell);
	return 0;
}

uint32_t rt_flight_serve(struct rt_flight *flight, struct rt_call *call)
{
	bool send = rt_take_uint(&call->request.payload, 1);
	uint32_t code;

	if (call->request.payload.failed)
		return RT_IPC_BAD_ENCODING;
	if (!flight)
		return RT_IPC_NOT_SUPPORTED;
	pthread_mutex_lock(&flight->lock);
	code = begin_serving(flight, call->fd, send);
	pthread_mutex_unlock(&flight->lock);
	call->answered = !code;
	return code;
}
