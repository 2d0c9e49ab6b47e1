// SPDX-License-Identifier: MIT
/*
 * Samples are written in order, and one that waits for a module holds up the rest until the next
 * pass. So all that wait ask for their modules together, or each new module would take a pass.
 */
#include "user/profiler/processes/processes.h"
#include "user/profiler/tables/tables.h"

static void ask(struct rt_processes *processes, const rt_mappings *coming,
		const struct rt_timeline_event *sampled)
{
	const struct rt_process *process = rt_processes_find(processes, sampled->pid);
	const struct rt_sample *sample = sampled->sample;
	const __u64 *frames = sample->frames + sample->kernel_depth;
	const struct rt_mapping *mapping = NULL;

	/* A copy's registers begin with the pc. */
	for (int i = 0; i < sample->user_depth + !!sample->copy_size; i++) {
		bool is_pc = i == sample->user_depth;
		uint64_t address = frames[is_pc ? (int)rt_sample_user_words(sample) : i];

		if (!mapping || address < mapping->start || address >= mapping->end)
			mapping =
				(coming ? rt_mappings_find(coming, address) : NULL)
					?: (process ? rt_mappings_find(&process->mappings, address)
						    : NULL);
		if (mapping)
			rt_module_request(mapping->module);
		if (mapping && is_pc && processes->tables)
			rt_tables_request(processes->tables, mapping->module);
	}
}

void rt_processes_prefetch(struct rt_processes *processes, const struct rt_timeline_event *from)
{
	const struct rt_timeline_event *last = rt_last(processes->timeline);
	rt_map(rt_mappings) coming = { 0 }; /* by pid */
	rt_mappings *own;

	if (last->time <= processes->prefetched)
		return;
	for (const struct rt_timeline_event *event = from; event <= last; event++) {
		if (event->kind == RT_SAMPLED && event->time > processes->prefetched)
			ask(processes, rt_map_find(&coming, &event->pid, sizeof(pid_t)), event);
		else if ((event->kind == RT_MAPPED || event->kind == RT_LOADED) &&
			 (own = rt_map_put(&coming, &event->pid, sizeof(pid_t))))
			rt_mappings_add(own, event->mapped.start, event->mapped.end,
					event->mapped.offset, event->mapped.module);
	}
	processes->prefetched = last->time;
	rt_map_each(mappings, &coming)
		rt_mappings_free(mappings);
	rt_dict_free(&coming.dict);
}
