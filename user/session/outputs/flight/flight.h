/* SPDX-License-Identifier: MIT */
/*
 * The flight recorder: an output that asks for frequent boundaries, and keeps the latest pieces
 * between them in memory. A snapshot is a preamble and those pieces, which a thread of its own
 * writes out while the recording goes on.
 */
#pragma once

#include "user/protocol/ipc/call.h"
#include "user/protocol/options/config.h"
#include "user/session/outputs/output.h"
#include "user/session/sources/source.h"

/* The least time between two snapshots that no client asked for. */
#define RT_SNAPSHOT_INTERVAL RT_SECOND

struct rt_flight;

/* Snapshots are named after @files, which must outlive it. Errors are logged. */
int rt_flight_open(struct rt_flight **flight, const struct rt_feed *feed,
		   const struct ringtrace_options *options, const struct rt_output_config *files,
		   bool forked, uint32_t *bell);
/* Has the sources of @pass tell it of requests and of spans. Returns it as an output. */
struct rt_output *rt_flight_attach(struct rt_flight *flight, struct rt_pass *pass);

/*
 * Saves a snapshot once @delay ns have passed, or at the session's end. Asks that wait together
 * make one. For any thread, but one that is not the flusher's may have to wake it.
 */
void rt_flight_ask(struct rt_flight *flight, uint64_t delay);
/*
 * Takes on an RT_IPC_SNAPSHOT, to answer it later and from another thread; or else returns the
 * protocol's error code. @flight may be NULL.
 */
uint32_t rt_flight_serve(struct rt_flight *flight, struct rt_call *call);
