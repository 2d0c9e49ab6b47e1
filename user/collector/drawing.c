// SPDX-License-Identifier: MIT
#include "user/collector/drawing.h"

#include <errno.h>
#include <fcntl.h>
#include <microhttpd.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "user/collector/store.h"
#include "user/page/page.h"

#define CLOCK_LEAD_S 300 /* that a sender's clock may have over ours */

struct choice {
	const struct rt_query *query;
	time_t arrived_since;
	struct rt_trace trace;
	bool failed;
};

static void confine(const struct rt_query *query)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setpriority(PRIO_PROCESS, 0, PRIO_MAX);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
#ifdef __SANITIZE_ADDRESS__
	(void)query; /* its shadow memory alone passes any limit */
#else
	setrlimit(RLIMIT_DATA, &(struct rlimit){ query->memory, query->memory });
#endif
}

static void find_latest(void *context, const struct rt_name *name __attribute__((unused)),
			bool live __attribute__((unused)), const struct stat *file)
{
	struct choice *choice = context;

	choice->arrived_since = MAX(choice->arrived_since, file->st_mtime - RT_LATEST_MINUTES * 60);
}

static bool starts_after(const char *path, time_t time)
{
	struct rt_input *input = rt_input_new(path);
	bool after = input && rt_input_open(input) && input->header.start_utc.tv_sec >= time;

	if (input)
		rt_input_free(input);
	return after;
}

/* A segment arrives after its last event, so most need not be opened. */
static void choose(void *context, const struct rt_name *name, bool live, const struct stat *file)
{
	struct choice *choice = context;
	const char *path = rt_name_file(name, live ? RT_PLAIN : RT_PACKED);

	if (file->st_mtime < choice->arrived_since ||
	    (choice->query->to && starts_after(path, choice->query->to)))
		return;
	choice->failed |= !rt_trace_add(&choice->trace, path);
}

static int64_t since(const struct rt_trace *trace, time_t time)
{
	return MAX(rt_trace_time_of(trace, (__int128)time * RING_SECOND), 0);
}

/* A page without some of the hosts would look like the whole. */
static bool lacked_memory(const struct rt_trace *trace)
{
	for (size_t i = 0; i < trace->input_count; i++)
		if (trace->inputs[i]->status.error == -ENOMEM)
			return true;
	return trace->error;
}

static enum rt_drawing write_page(struct rt_trace *trace, const struct rt_query *query)
{
	char title[2 * NAME_MAX + 8];
	struct rt_profile profile;
	int err;

	sprintf(title, "%s%s%s", query->program, *query->host ? " on " : "", query->host);
	MHD_http_unescape(title);
	trace->filter.from = since(trace, query->from);
	trace->filter.to = query->to ? since(trace, query->to) : 0;
	rt_profile_init(&profile, query->profile);
	err = rt_write_page(stdout, &(struct rt_conversion){ trace, &profile, .title = title });
	rt_profile_free(&profile);
	if (err == -ENOMEM || err == -E2BIG || lacked_memory(trace))
		return RT_DRAWING_TOO_LARGE;
	if (err || fflush(stdout) || ferror(stdout))
		return RT_DRAWING_FAILED;
	return trace->events ? RT_DRAWN : RT_DRAWING_EMPTY;
}

enum rt_drawing rt_draw(void)
{
	const struct rt_store store = { .root = AT_FDCWD };
	struct rt_query query;
	struct choice choice = { .query = &query, .trace.in_turn = true };
	enum rt_drawing result = RT_DRAWING_EMPTY;

	if (read(STDIN_FILENO, &query, sizeof(query)) != sizeof(query) || chdir(query.store))
		return RT_DRAWING_FAILED;
	confine(&query);
	if (query.from || query.to)
		choice.arrived_since = query.from - CLOCK_LEAD_S;
	else
		rt_store_walk(&store, query.host, query.program, find_latest, &choice);
	rt_store_walk(&store, query.host, query.program, choose, &choice);
	if (choice.failed)
		result = RT_DRAWING_TOO_LARGE;
	else if (choice.trace.input_count)
		result = write_page(&choice.trace, &query);
	rt_trace_close(&choice.trace);
	return result;
}
