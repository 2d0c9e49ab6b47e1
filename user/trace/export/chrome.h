/* SPDX-License-Identifier: MIT */
/* The parts of the export to Chrome's Trace Event Format. */
#pragma once

#include "user/trace/export/export.h"
#include "user/trace/model/json.h"

struct rt_chrome {
	FILE *out;
	struct rt_trace *trace;
	struct rt_profile *profile;
	yajl_gen json;
	bool arguments;
	struct rt_buffer scratch;
	rt_map(uint64_t) names;		      /* by pid and tid, a hash of those written */
	rt_vector(struct rt_chrome_use) uses; /* by kind of event */

	rt_vector(struct rt_chrome_start) starts; /* those that wait for their stop, oldest first */
	size_t start_bytes;
	uint64_t async_ids;

	rt_vector(struct rt_chrome_flame) flames; /* by the profile's thread */
};

struct rt_chrome_place {
	uint64_t pid, tid;
	int64_t time; /* not negative, or Perfetto would drop the row */
};

/* Opens a row, to which the caller may add members. */
void rt_chrome_row(struct rt_chrome *chrome, char phase, struct rt_chrome_place place,
		   const char *category, const char *name);
/* Likewise for an instant on its thread, of a @kind of event. */
void rt_chrome_instant(struct rt_chrome *chrome, struct rt_chrome_place place, uint32_t kind);
/* Ends a row, and first its "args", if the caller has left that object open. */
void rt_chrome_end_row(struct rt_chrome *chrome, bool in_args);
/* Writes a member whose value is in microseconds. */
void rt_chrome_time(struct rt_chrome *chrome, const char *key, int64_t ns);
/* @what is "process_name" or "thread_name". */
void rt_chrome_name(struct rt_chrome *chrome, const char *what, struct rt_chrome_place place,
		    const char *name);

bool rt_chrome_is_counter(const struct nt_read_schema *schema);
/* Both return whether they took the event, or -errno. */
int rt_chrome_counter(struct rt_chrome *chrome, const struct nt_read_event *event,
		      struct rt_chrome_place place);
int rt_chrome_slice(struct rt_chrome *chrome, const struct nt_read_event *event,
		    struct rt_chrome_place place);
void rt_chrome_end_slices(struct rt_chrome *chrome);

int rt_chrome_sample(struct rt_chrome *chrome, const struct rt_profile_sample *sample);
int rt_chrome_end_samples(struct rt_chrome *chrome);
