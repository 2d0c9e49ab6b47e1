// SPDX-License-Identifier: MIT
#include "user/profiler/processes/records.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "user/profiler/processes/placement.h"

/* The layouts of perf_event_open(2). Each ends in its time. */
struct task_record {
	struct perf_event_header header;
	pid_t pid, parent_pid, tid, parent_tid;
};

struct comm_record {
	struct perf_event_header header;
	pid_t pid, tid;
	char name[];
};

struct mmap2_record {
	struct perf_event_header header;
	pid_t pid, tid;
	uint64_t start, size, offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	uint32_t protection, flags;
	char path[];
};

static void place(struct rt_modules *modules, const struct rt_region *region,
		  struct rt_mapping *mapping)
{
	struct rt_placer placer = { modules, .tid = region->tid };
	struct rt_mapping placed;

	if (rt_place(&placer, region, &placed)) {
		rt_module_release(mapping->module);
		*mapping = placed;
	}
	rt_placer_free(&placer);
}

static bool decode_mapping(struct rt_records *records, const struct mmap2_record *record,
			   struct rt_timeline_event *event)
{
	struct rt_region region = {
		.start = record->start,
		.end = record->start + record->size,
		.offset = record->offset,
		.device = makedev(record->major, record->minor),
		.inode = record->inode,
		.generation = record->generation,
		.time = event->time,
		.tid = record->tid,
		.path = record->path,
		.shared = record->flags & MAP_SHARED,
	};
	struct rt_mapping mapping = { region.start, region.end, rt_region_offset(&region),
				      .module = rt_module_of(records->modules, &region) };

	if (!mapping.module)
		return false;
	/* The rest is mostly a JIT's, of which there is much. It waits for a sample. */
	if (region.inode && !region.shared && rt_is_misplaced(&mapping))
		place(records->modules, &region, &mapping);
	event->kind = RT_MAPPED;
	event->tid = record->tid;
	event->mapped = (typeof(event->mapped)){ mapping.start, mapping.end, mapping.offset,
						 mapping.module, .area = mapping.area };
	return true;
}

static void decode_task(const struct task_record *record, struct rt_timeline_event *event)
{
	event->kind = record->header.type == PERF_RECORD_EXIT ? RT_THREAD_EXITED
		      : record->tid == record->pid	      ? RT_FORKED
							      : RT_THREAD_STARTED;
	event->tid = record->tid;
	event->creator.pid = record->parent_pid;
	event->creator.tid = record->parent_tid;
}

static void decode_name(const struct comm_record *record, struct rt_timeline_event *event)
{
	event->kind =
		record->header.misc & PERF_RECORD_MISC_COMM_EXEC ? RT_EXECUTED : RT_THREAD_RENAMED;
	event->tid = record->tid;
	memcpy(event->name, record->name, strnlen(record->name, RT_NAME_SIZE - 1));
}

void rt_records_take(void *context, const struct perf_event_header *header)
{
	const uint64_t *time = (const void *)((const char *)header + header->size - sizeof(*time));
	const struct task_record *task = (const void *)header;
	struct rt_records *records = context;
	struct rt_timeline_event event;
	bool kept = true;

	/* It is outside our PID namespace. */
	if (task->pid <= 0)
		return;
	memset(&event, 0, sizeof(event));
	event.time = *time + records->time_offset;
	event.pid = task->pid;
	event.cpu = records->cpu;
	if (header->type == PERF_RECORD_MMAP2)
		kept = decode_mapping(records, (const void *)header, &event);
	else if (header->type == PERF_RECORD_FORK || header->type == PERF_RECORD_EXIT)
		decode_task(task, &event);
	else if (header->type == PERF_RECORD_COMM)
		decode_name((const void *)header, &event);
	else
		return;
	if (event.kind == RT_EXECUTED)
		rt_timeline_add(&records->execs, &event);
	if (!kept || !rt_timeline_add(&records->heard, &event))
		records->dropped = true;
}

/* An exec is heard of before its arguments are in place. False if they may still come. */
static bool read_arguments(struct rt_records *records, const struct rt_timeline_event *exec,
			   uint64_t now)
{
	struct rt_timeline_event found = { .time = exec->time,
					   .kind = RT_ARGUMENTS,
					   .pid = exec->pid,
					   .command = rt_proc_command(exec->pid) };
	char name[RT_NAME_SIZE];

	/* By another name, it may be another program. */
	if (rt_proc_name(exec->pid, exec->pid, name) || strcmp(name, exec->name) != 0) {
		free(found.command);
		return true;
	}
	if (!found.command)
		return now > exec->time + RT_SECOND;
	rt_timeline_add(&records->heard, &found);
	return true;
}

void rt_records_follow_execs(struct rt_records *records, uint64_t now)
{
	size_t kept = 0;

	rt_each(exec, &records->execs)
		if (!read_arguments(records, exec, now))
			records->execs.items[kept++] = *exec;
	rt_truncate(&records->execs, kept);
}
