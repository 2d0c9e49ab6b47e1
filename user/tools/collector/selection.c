// SPDX-License-Identifier: MIT
/*
 * Which segments a page is drawn from: enough to give the totals of the whole store, without
 * opening all of it. A segment arrives after its last event, so one that arrived before the range
 * is not in it, unless its sender's clock leads ours. Its header tells that.
 */
#include "user/tools/collector/selection.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "user/base/vector.h"
#include "user/tools/collector/store.h"

/* In seconds. A smaller lead may not show in the header of a stream's last segment. */
#define CLOCK_LEAD 300

struct segment {
	uint64_t number;
	time_t arrival;
	bool live;
};

struct selection {
	const struct rt_query *query;
	struct rt_trace *trace;
	time_t arrived_since;
	struct rt_name stream;		    /* that is being listed */
	rt_vector(struct segment) segments; /* of @stream */
	char path[RT_PATH_SIZE];
	bool failed;
};

/* It holds until the next call. */
static const char *path_of(struct selection *selection, const struct segment *segment)
{
	selection->stream.number = segment->number;
	return rt_name_format(selection->path, &selection->stream, RT_LEVELS,
			      segment->live ? RT_PLAIN : RT_PACKED);
}

static void add(struct selection *selection, const struct segment *segment)
{
	selection->failed |= !rt_trace_add(selection->trace, path_of(selection, segment));
}

/* In ns since 1970. False if it cannot be read. */
static bool read_start(struct selection *selection, const struct segment *segment, int64_t *start)
{
	struct rt_input *input = rt_input_new(path_of(selection, segment));
	bool opened = input && rt_input_open(input);

	selection->failed |= !input || input->status.error == -ENOMEM;
	if (opened)
		*start = rt_saturate(rt_input_date(input));
	rt_input_free(input);
	return opened;
}

static int later_first(const void *left, const void *right)
{
	const struct segment *a = left, *b = right;

	return RT_ORDER(b->number, a->number);
}

/* The segment on each side of the range is added too: a gap up to it is loss within the range. */
static void select_from_stream(struct selection *selection)
{
	const struct segment *after = NULL;
	const struct rt_query *query = selection->query;
	bool followed = false, passed = false;

	rt_sort(&selection->segments, later_first);
	rt_each(at, &selection->segments) {
		bool arrived_before = at->arrival < selection->arrived_since;
		int64_t start = 0;
		bool readable;

		if (arrived_before && passed)
			continue;
		readable = read_start(selection, at, &start);
		passed |= readable && arrived_before &&
			  start / (int64_t)RT_SECOND < selection->arrived_since;
		if (readable && query->to && start >= query->to) {
			after = at;
		} else if (!arrived_before || (readable && (!passed || followed))) {
			add(selection, at);
			if (after)
				add(selection, after);
			after = NULL;
		}
		followed |= readable && start > query->from;
	}
	rt_truncate(&selection->segments, 0);
}

/* The walk gives one stream after another. */
static void list(void *context, const struct rt_name *name, bool live, const struct stat *file)
{
	struct segment segment = { name->number, file->st_mtime, live };
	struct selection *selection = context;

	for (int level = 0; level < RT_LEVELS; level++)
		if (strcmp(name->folders[level], selection->stream.folders[level]) != 0)
			select_from_stream(selection);
	selection->stream = *name;
	if (selection->query->from || selection->query->to)
		selection->failed |= !rt_push(&selection->segments, segment);
	else if (segment.arrival >= selection->arrived_since)
		add(selection, &segment);
}

static void find_latest(void *context, const struct rt_name *name __attribute__((unused)),
			bool live __attribute__((unused)), const struct stat *file)
{
	time_t *arrived_since = context;

	*arrived_since = MAX(*arrived_since, file->st_mtime - RT_LATEST_MINUTES * 60);
}

bool rt_select_segments(struct rt_trace *trace, const struct rt_query *query)
{
	const struct rt_store store = { .root = AT_FDCWD };
	struct selection selection = { .query = query, .trace = trace };

	if (query->from || query->to)
		selection.arrived_since = query->from / (int64_t)RT_SECOND - CLOCK_LEAD;
	else
		rt_store_walk(&store, query->host, query->program, find_latest,
			      &selection.arrived_since);
	rt_store_walk(&store, query->host, query->program, list, &selection);
	select_from_stream(&selection);
	rt_vector_free(&selection.segments);
	return !selection.failed;
}
