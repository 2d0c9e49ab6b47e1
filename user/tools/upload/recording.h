/* SPDX-License-Identifier: MIT */
/*
 * The spool's file about one recording. Whoever has it locked sends that recording's segments: its
 * recorder while that lives, and then any other with the same destination. It tells the latter how
 * far a segment got, and what the service was called. Without room for it, sending goes on.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "user/base/buffer.h"

/* For fnmatch(). The file is named as the segments start, between these two dots. */
#define RT_RECORDING_FILES ".to-+([0-9a-f])-+([0-9a-f]).state"
#define RT_RECORDING_MAX_SIZE (4 << 20)

/* Of a segment that takes several requests. */
struct rt_segment_progress {
	uint64_t segment; /* its number */
	uint64_t done[2]; /* what the server has answered for good, as the protocol counts it */
	uint64_t refused; /* events, among that */
	uint64_t since;	  /* the end of the snapshots before it, whose events the server has */
};

struct rt_recording {
	char name[48]; /* empty unless it is open */
	int fd;
	struct rt_segment_progress progress;
	struct rt_buffer variables;
	struct rt_buffer carried; /* as it was found; the protocol takes it */
};

/* @name is read up to its first dot, so it may be a segment's. False if another recorder has it. */
bool rt_recording_open(struct rt_recording *recording, int folder, const char *name);
/* Harmless if it is not open. */
void rt_recording_close(struct rt_recording *recording);
bool rt_recording_has(const struct rt_recording *recording, const char *segment);
/* Whether it is open, also in this process. */
bool rt_recording_is_locked(int folder, const char *name);
/* Unless it is open. */
void rt_recording_delete(int folder, const char *name);

/* Of a new one: stores the variables that name its service. */
void rt_recording_keep_names(struct rt_recording *recording);
/* One of those as it was stored, or else as it is now. Never NULL. */
const char *rt_recording_variable(const struct rt_recording *recording, const char *name);
/* Stores what the protocol takes from the segment that it has finished to the later ones. */
void rt_recording_carry(struct rt_recording *recording, const struct rt_buffer *bytes);
/* Stores @progress. */
void rt_recording_save(const struct rt_recording *recording);
