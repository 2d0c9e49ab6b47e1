// SPDX-License-Identifier: MIT
#include "user/session/outputs/flight/job.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "user/base/atomic.h"
#include "user/base/log.h"
#include "user/base/system.h"
#include "user/base/threads.h"
#include "user/protocol/ipc/message.h"

/* A client that takes nothing for this long is given up. */
#define STALLED (5 * RT_SECOND)
#define SLICE_MS 100

static int put_to_client(void *context, const uint8_t *data, size_t size)
{
	struct rt_job *job = context;

	for (uint64_t moved = rt_now(); size;) {
		ssize_t done = send(job->connection, data, size, MSG_DONTWAIT | MSG_NOSIGNAL);
		uint64_t now = rt_now();

		if (done < 0 && errno != EAGAIN)
			return -errno;
		if (now - moved > STALLED || now > (rt_atomic_load(&job->deadline, RELAXED) ?: now))
			return -ETIMEDOUT;
		if (done < 0) {
			poll(&(struct pollfd){ job->connection, POLLOUT, 0 }, 1, SLICE_MS);
			continue;
		}
		data += done;
		size -= done;
		moved = now;
	}
	return 0;
}

static void answer(struct rt_job *job)
{
	const struct rt_snapshot *snapshot = &job->snapshot;
	char *real = realpath(snapshot->path, NULL);
	const char *path = real ?: snapshot->path;
	struct rt_buffer reply = { 0 };

	rt_ipc_begin(&reply, RT_IPC_OK);
	rt_put_uint(&reply, -job->error, sizeof(uint32_t));
	rt_put_uint(&reply, snapshot->size, sizeof(uint64_t));
	rt_put(&reply, path, strlen(path));
	if (!rt_ipc_end(&reply) && !put_to_client(job, reply.data, reply.size) && !job->error &&
	    !*snapshot->path)
		rt_snapshot_write(snapshot, false, put_to_client, job);
	rt_buffer_free(&reply);
	free(real);
	close(job->connection);
}

static void *run(void *context)
{
	struct rt_job *job = context;
	struct rt_snapshot *snapshot = &job->snapshot;

	prctl(PR_SET_NAME, "ringtrace-snap");
	while (sem_wait(&job->taken))
		continue;
	job->error = !snapshot->size   ? -ENOMEM
		     : *snapshot->path ? rt_snapshot_files_save(job->files, snapshot)
				       : 0;
	if (job->error && job->connection < 0)
		rt_log(RINGTRACE_ERROR,
		       "cannot save a snapshot as %.500s: %s; free some space or memory, or choose another path",
		       snapshot->path, rt_strerror(job->error));
	else if (!job->error && *snapshot->path)
		rt_log(RINGTRACE_INFO, "saved a snapshot as %.500s", snapshot->path);
	if (job->connection >= 0)
		answer(job);
	rt_snapshot_free(snapshot);
	rt_atomic_store(&job->done, true, RELEASE);
	return NULL;
}

int rt_job_start(struct rt_job *job, struct rt_snapshot_files *files, int connection)
{
	int err;

	*job = (struct rt_job){ .files = files, .connection = connection };
	sem_init(&job->taken, 0, 0);
	err = rt_start_thread(&job->thread, run, job);
	job->started = !err;
	if (err && connection >= 0)
		close(connection);
	return err;
}

bool rt_job_busy(const struct rt_job *job)
{
	return job->started && !rt_atomic_load(&job->done, ACQUIRE);
}

int rt_job_join(struct rt_job *job)
{
	if (!job->started)
		return 0;
	pthread_join(job->thread, NULL);
	job->started = false;
	return job->error;
}
