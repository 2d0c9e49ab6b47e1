// SPDX-License-Identifier: MIT
#include "user/profiler/processes/proc_state.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "user/base/system.h"
#include "user/profiler/processes/placement.h"
#include "user/profiler/processes/process.h"

#define FEW_THREADS 64 /* of more, we read only the new ones' names */

struct reading {
	struct rt_placer placer;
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

/* @old is what was known at @region, if that still holds. Its file is not opened again. */
static struct rt_module *module_of(const struct reading *reading, const struct rt_region *region,
				   const struct rt_mapping *old)
{
	if (old && !old->area && region->inode && old->module->identity.inode == region->inode)
		return rt_module_hold(old->module);
	return rt_module_of(reading->placer.modules, region);
}

/* @known is what was mapped before. Where nothing speaks for a file, we search only at times. */
static void place(struct reading *reading, const struct rt_region *region, const rt_mappings *known)
{
	const struct rt_mapping *old = rt_mappings_find_elf(known, region->start, region->end);
	struct rt_proc_state *snapshot = reading->snapshot;
	struct rt_mapping placed;

	if (old && old->area == rt_region_area(region)) {
		rt_mappings_put(&snapshot->mappings, old);
	} else if ((snapshot->searched || old ||
		    (region->inode && !region->shared &&
		     !rt_mappings_find(known, region->start))) &&
		   rt_place(&reading->placer, region, &placed)) {
		rt_mappings_put(&snapshot->mappings, &placed);
		rt_module_release(placed.module);
	} else {
		snapshot->misplaced = true;
	}
}

static void add_region(void *context, const struct rt_region *region)
{
	struct reading *reading = context;
	const struct rt_process *process = reading->known;
	const rt_mappings *known =
		memcmp(&process->image, &reading->snapshot->stat.image, sizeof(process->image))
			? &(rt_mappings){ 0 }
			: &process->mappings;
	struct rt_mapping mapping = { region->start, region->end, rt_region_offset(region),
				      .module = module_of(reading, region,
							  rt_mappings_find(known, region->start)) };

	if (!mapping.module)
		return;
	rt_mappings_put(&reading->snapshot->mappings, &mapping);
	if (rt_is_misplaced(&mapping))
		place(reading, region, known);
	rt_module_release(mapping.module);
}

/* An exec or an exit meanwhile cuts the list short, and shows as another image. */
static void read_mappings(struct reading *reading, pid_t tid)
{
	struct rt_proc_state *snapshot = reading->snapshot;
	struct rt_proc_stat after;
	int err;

	reading->placer.tid = tid;
	snapshot->searched = snapshot->time > reading->known->search.time;
	err = rt_proc_regions(tid, add_region, reading);
	rt_placer_free(&reading->placer);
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
	struct reading reading = { { .modules = modules }, known, snapshot };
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
