// SPDX-License-Identifier: MIT
#include "user/tools/collector/drawing.h"

#include <errno.h>
#include <microhttpd.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "user/tools/collector/selection.h"
#include "user/tools/viewer/page.h"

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
	struct rt_profile profile = { .kind = query->profile };
	int err;

	sprintf(title, "%s%s%s", query->program, *query->host ? " on " : "", query->host);
	MHD_http_unescape(title);
	trace->filter = (struct rt_filter){
		.from = query->from ? rt_trace_bound_at(trace, query->from) : 0,
		.to = query->to ? rt_trace_bound_at(trace, query->to) : 0,
		.from_is_date = true,
		.to_is_date = true,
	};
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
	struct rt_query query;
	struct rt_trace trace = { .timed = true, .in_turn = true };
	enum rt_drawing result = RT_DRAWING_EMPTY;

	if (read(STDIN_FILENO, &query, sizeof(query)) != sizeof(query) || chdir(query.store))
		return RT_DRAWING_FAILED;
	confine(&query);
	if (!rt_select_segments(&trace, &query))
		result = RT_DRAWING_TOO_LARGE;
	else if (trace.input_count)
		result = write_page(&trace, &query);
	rt_trace_close(&trace);
	return result;
}
