/* SPDX-License-Identifier: MIT */
/* One snapshot on its way to a file or to a client, on a thread of its own. */
#pragma once

#include <semaphore.h>

#include "user/session/outputs/flight/snapshot.h"

struct rt_job {
	struct rt_snapshot_files *files;
	bool started;	/* and not yet joined */
	bool done;	/* set by its thread */
	int connection; /* a client's, or -1 */
	int error;
	uint64_t deadline; /* for the client to take it all; 0 for none */
	sem_t taken;	   /* to be posted once @snapshot is */
	pthread_t thread;
	struct rt_snapshot snapshot;
};

/* Takes over @connection. The thread has the caller's descriptors, and takes no signals. */
int rt_job_start(struct rt_job *job, struct rt_snapshot_files *files, int connection);
bool rt_job_busy(const struct rt_job *job);
/* Waits for it, if it was started. Returns why it could not be saved. */
int rt_job_join(struct rt_job *job);
