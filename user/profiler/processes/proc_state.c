// SPDX-License-Identifier: MIT
#include "user/profiler/processes/proc_state.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "user/base/system.h"
#include "user/profiler/processes/process.h"

#define FEW_THREADS 64 /* of more, we read only the new ones' names */

struct reading {
	struct rt_modules *modules;
	const struct rt_process *known;
	struct rt_proc_state *snapshot;
};

static void add_thread(void *context, pid_t pid, pid_t tid)
{
	struct reading *reading = context;
	const rt_threads *known = &reading->known->threads;
	const struct rt_thread *thread = rt_threads_find(known, tid);
	char name[RT_NAME_SIZE];

	if (thread && rt_count(known) > FEW_THREADS)
		rt_threads_set(&reading->snapshot->threads, tid, thread->name);
	else if (!rt_proc_name(pid, tid, name))
		rt_threads_set(&reading->snapshot->threads, tid, name);
}

/* A file that we have already is not opened again. */
static struct rt_module *module_of(const struct reading *reading, const struct rt_region *region)
{
	const struct rt_process *known = reading->known;
	const struct rt_mapping *old = rt_mappings_find(&known->mappings, region->start);

	if (old && region->inode && old->module->identity.inode == region->inode &&
	    !memcmp(&known->image, &reading->snapshot->stat.image, sizeof(known->image)))
		return rt_module_hold(old->module);
	return rt_module_of(reading->modules, region);
}

static void add_region(void *context, const struct rt_region *region)
{
	struct reading *reading = context;
	struct rt_module *module = module_of(reading, region);

	if (module)
		rt_mappings_add(&reading->snapshot->mappings, region->start, region->end,
				rt_region_offset(region), module);
	rt_module_release(module);
}

/* An exec or an exit meanwhile cuts the list short, and shows as another image. */
static void read_mappings(struct reading *reading, pid_t tid)
{
	struct rt_proc_state *snapshot = reading->snapshot;
	int err = rt_proc_regions(tid, add_region, reading);
	struct rt_proc_stat after;

	snapshot->denied = err == -EACCES;
	if (err || rt_proc_stat(tid, &after) || !after.image.end_code ||
	    rt_images_differ(&after.image, &snapshot->stat.image) || !snapshot->stat.image.end_code)
		rt_mappings_free(&snapshot->mappings);
}

/* The first thread may have exited, and then shows neither mappings nor arguments. */
static pid_t living_thread(struct reading *reading)
{
	struct rt_proc_state *snapshot = reading->snapshot;
	struct rt_proc_stat stat;

	if (snapshot->stat.image.end_code)
		return reading->known->pid;
	if (!rt_count(&snapshot->threads))
		rt_proc_threads(reading->known->pid, false, add_thread, reading);
	rt_each(thread, &snapshot->threads) {
		if (!rt_proc_stat(thread->tid, &stat) && stat.image.end_code) {
			snapshot->stat.image = stat.image;
			return thread->tid;
		}
	}
	return reading->known->pid;
}

struct rt_proc_state *rt_proc_state_take(struct rt_modules *modules, const struct rt_process *known,
					 bool with_threads)
{
	struct rt_proc_state *snapshot = calloc(1, sizeof(*snapshot));
	struct reading reading = { modules, known, snapshot };
	pid_t tid;

	if (!snapshot || rt_proc_stat(known->pid, &snapshot->stat)) {
		free(snapshot);
		return NULL;
	}
	/* Before the lists, so that what they lack is told by a later record. */
	snapshot->time = rt_now();
	rt_proc_name(known->pid, known->pid, snapshot->name);
	if (with_threads)
		rt_proc_threads(known->pid, false, add_thread, &reading);
	tid = living_thread(&reading);
	if (!rt_proc_is_allowed(tid)) {
		rt_proc_state_free(snapshot);
		return NULL;
	}
	snapshot->command = rt_proc_command(tid);
	read_mappings(&reading, tid);
	if (!with_threads)
		rt_vector_free(&snapshot->threads);
	return snapshot;
}

void rt_proc_state_free(struct rt_proc_state *snapshot)
{
	if (!snapshot)
		return;
	rt_mappings_free(&snapshot->mappings);
	rt_vector_free(&snapshot->threads);
	free(snapshot->command);
	free(snapshot);
}
