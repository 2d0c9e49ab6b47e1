// SPDX-License-Identifier: MIT
#include "user/profiler/processes/process.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "user/base/system.h"
#include "user/profiler/processes/placement.h"
#include "user/profiler/rows/rows.h"
#include "user/profiler/symbols/jit.h"
#include "user/profiler/symbols/symbolizer.h"

#define FIRST_PAUSE (50 * RT_MS)
#define LONGEST_PAUSE (10 * RT_SECOND)

/* The trace has its start, and not yet its end. */
static bool is_live(const struct rt_process *process)
{
	return process->announced && !process->exited;
}

static struct rt_row_target for_thread(const struct rt_row_target *target, pid_t tid)
{
	struct rt_row_target other = *target;

	other.moment.tid = tid;
	return other;
}

/* @existing counts only for a kind that has it. */
static void write_thread(const struct rt_row_target *target, enum rt_row_kind kind,
			 const char *name, bool existing)
{
	target->rows->output->name_thread(target->rows->output, target->moment.pid,
					  target->moment.tid, name);
	rt_row(target, kind, { .text = name }, { existing });
}

/*
 * Gives readers the name, and makes them forget its mappings. Never as ProcessCreate: if TraceEvent
 * knows the pid, that starts a second process which gets the mappings while the threads stay with
 * the first, and nothing after an exec has a name.
 */
static void write_name(const struct rt_row_target *target, const struct rt_process *process)
{
	rt_row(target, RT_ROW_EXISTING_PROCESS, { process->pid }, { .text = process->name },
	       { .text = "" });
}

/* An exec has only the first two of these fields. */
static void write_start(const struct rt_row_target *target, enum rt_row_kind kind,
			const struct rt_process *process, bool existing)
{
	target->rows->output->name_thread(target->rows->output, target->moment.pid,
					  target->moment.tid, process->name);
	write_name(target, process);
	rt_row(target, kind, { .text = process->name }, { .text = process->command ?: "" },
	       { process->parent }, { existing });
}

static void write_module(const struct rt_row_target *target, enum rt_row_kind kind,
			 const struct rt_load *load)
{
	char id[RT_BUILD_ID_TEXT];

	rt_row(target, kind, { .text = load->module->path },
	       { .text = rt_build_id_text(&load->module->summary.build_id, id) }, { load->start },
	       { load->end }, { load->offset });
}

static void add_load(struct rt_process *process, struct rt_load load)
{
	if (rt_push(&process->loads, load))
		rt_module_hold(load.module);
}

/* A module's further mappings, as after mprotect() on a part, are not loads. */
static void note_load(struct rt_process *process, const struct rt_row_target *target,
		      struct rt_load load)
{
	if (!is_live(process) || load.module->kind != RT_FRAME_NATIVE)
		return;
	rt_each(old, &process->loads)
		if (old->module == load.module &&
		    old->start - old->offset == load.start - load.offset)
			return;
	add_load(process, load);
	write_module(target, RT_ROW_MODULE_LOAD, &load);
}

static void note_loads(struct rt_process *process, const struct rt_row_target *target)
{
	rt_each(mapping, &process->mappings)
		note_load(process, target,
			  (struct rt_load){ mapping->start, mapping->end, mapping->offset,
					    mapping->module, false });
}

/* Of the modules that are not in @mapped. Without that, of all, as the program has ended. */
static void note_unloads(struct rt_process *process, const struct rt_row_target *target,
			 const rt_mappings *mapped)
{
	size_t kept = 0;

	rt_each(load, &process->loads) {
		if (mapped && rt_mappings_have(mapped, load->start, load->end, load->module)) {
			process->loads.items[kept++] = *load;
			continue;
		}
		if (target && (mapped ? is_live(process) : !load->inherited))
			write_module(target, RT_ROW_MODULE_UNLOAD, load);
		rt_module_release(load->module);
	}
	rt_truncate(&process->loads, kept);
}

static void clear_program(struct rt_process *process)
{
	note_unloads(process, NULL, NULL);
	rt_vector_free(&process->loads);
	rt_mappings_free(&process->mappings);
	rt_mappings_free(&process->kernel);
	rt_mappings_free(&process->interpreted);
	rt_symbol_sets_free(process->sets);
	rt_late_free(&process->late);
	free(process->command);
	*process = (struct rt_process){ .pid = process->pid,
					.parent = process->parent,
					.birth = process->birth,
					.announced = process->announced,
					.threads = process->threads };
}

void rt_process_clear(struct rt_process *process)
{
	clear_program(process);
	rt_vector_free(&process->threads);
	*process = (struct rt_process){ .pid = process->pid };
}

static void set_name(struct rt_process *process, const char *name)
{
	const struct rt_thread *first = rt_threads_set(&process->threads, process->pid, name);

	if (first)
		memcpy(process->name, first->name, sizeof(process->name));
}

void rt_process_announce(struct rt_process *process, const struct rt_row_target *target,
			 bool existing)
{
	struct rt_row_target first = for_thread(target, process->pid);

	if (process->forgotten)
		write_name(&first, process);
	process->forgotten = false;
	if (process->announced)
		return;
	process->announced = true;
	write_start(&first, RT_ROW_PROCESS_CREATE, process, existing);
	rt_each(thread, &process->threads) {
		struct rt_row_target own = for_thread(target, thread->tid);

		write_thread(&own, RT_ROW_THREAD_CREATE, thread->name, existing);
	}
	note_loads(process, &first);
}

void rt_process_forget(struct rt_process *process)
{
	process->forgotten = process->announced;
	rt_mappings_forget(&process->mappings);
	rt_mappings_forget(&process->kernel);
	rt_mappings_forget(&process->interpreted);
	rt_late_free(&process->late);
}

static void end_thread(struct rt_process *process, const struct rt_row_target *target,
		       const struct rt_thread *thread)
{
	struct rt_row_target own = for_thread(target, thread->tid);

	if (is_live(process))
		write_thread(&own, RT_ROW_THREAD_EXIT, thread->name, false);
	rt_remove(&process->threads, thread - process->threads.items, 1);
}

/* All but @first, and those that are @staying. */
static void end_threads(struct rt_process *process, const struct rt_row_target *target, pid_t first,
			const rt_threads *staying)
{
	for (size_t i = rt_count(&process->threads); i--;) {
		const struct rt_thread *thread = &process->threads.items[i];

		if (thread->tid != first && !(staying && rt_threads_find(staying, thread->tid)))
			end_thread(process, target, thread);
	}
}

void rt_process_exit(struct rt_process *process, const struct rt_row_target *target)
{
	if (!is_live(process))
		return;
	rt_late_write(target, process, target->moment.time);
	end_threads(process, target, 0, NULL);
	note_unloads(process, target, NULL);
	rt_row(target, RT_ROW_PROCESS_EXIT, { .text = process->name });
	rt_rows_write(target, RT_ROW_STOCK_EXIT, NULL);
	process->exited = true;
}

/* A file may have been renamed, touched or put out of reach since its module was made. */
static bool is_same_file(const struct rt_mapping *old, const struct rt_mapping *seen)
{
	const struct rt_module *module = old->module;

	return module->identity.inode && module->identity.inode == seen->module->identity.inode &&
	       old->start - old->offset == seen->start - seen->offset &&
	       (!seen->area || !rt_is_misplaced(old));
}

static void update_mappings(struct rt_process *process, const rt_mappings *seen)
{
	rt_each(each, seen) {
		const struct rt_mapping *old = rt_mappings_find(&process->mappings, each->start);
		struct rt_mapping fresh = *each;

		if (old && is_same_file(old, each))
			fresh.module = old->module;
		if (fresh.area && !(old && old->area == fresh.area))
			process->bind_time = 0;
		rt_mappings_put(&process->mappings, &fresh);
	}
}

static bool has_generated_code(const struct rt_process *process)
{
	rt_each(mapping, &process->mappings)
		if (mapping->module->kind == RT_FRAME_GENERATED &&
		    rt_is_memory_path(mapping->module->path))
			return true;
	return false;
}

void rt_process_fork(struct rt_process *child, const struct rt_row_target *target,
		     struct rt_process *parent, pid_t thread)
{
	const struct rt_thread *creator = parent ? rt_threads_find(&parent->threads, thread) : NULL;

	rt_process_exit(child, target);
	rt_process_clear(child);
	child->start_time = target->moment.time;
	if (!parent)
		return;
	set_name(child, creator ? creator->name : parent->name);
	child->parent = parent->pid;
	child->command = parent->command ? strdup(parent->command) : NULL;
	child->image = parent->image;
	child->known_time = parent->known_time;
	child->search = parent->search;
	update_mappings(child, &parent->mappings);
	if (has_generated_code(parent))
		rt_jit_inherit(child, parent);
	rt_each(load, &parent->loads)
		add_load(child, (struct rt_load){ load->start, load->end, load->offset,
						  load->module, true });
}

void rt_process_exec(struct rt_process *process, const struct rt_row_target *target,
		     const char *name, char *command)
{
	bool had_first = rt_threads_find(&process->threads, process->pid);

	if (process->exited)
		rt_process_clear(process);
	rt_late_write(target, process, target->moment.time);
	end_threads(process, target, process->pid, NULL);
	note_unloads(process, target, NULL);
	clear_program(process);
	set_name(process, name);
	process->command = command;
	process->start_time = target->moment.time;
	if (!process->announced) {
		rt_process_announce(process, target, false);
		return;
	}
	/* Another thread has called exec, and has taken the id of the first. */
	if (!had_first)
		write_thread(target, RT_ROW_THREAD_CREATE, process->name, false);
	write_start(target, RT_ROW_EXEC, process, false);
}

void rt_process_set_thread(struct rt_process *process, const struct rt_row_target *target,
			   const char *name, bool existing)
{
	pid_t tid = (pid_t)target->moment.tid;
	const struct rt_thread *thread = rt_threads_find(&process->threads, tid);
	bool known = thread;

	if (process->exited || (known && !strcmp(thread->name, name)))
		return;
	thread = rt_threads_set(&process->threads, tid, name);
	if (!thread)
		return;
	if (process->announced)
		write_thread(target, known ? RT_ROW_THREAD_RENAME : RT_ROW_THREAD_CREATE,
			     thread->name, existing);
	/* Its samples all go under one name, which is the one that it has at the first. */
	if (tid != process->pid || process->sampled)
		return;
	memcpy(process->name, thread->name, sizeof(process->name));
	if (process->announced)
		write_name(target, process);
}

void rt_process_add_thread(struct rt_process *process, const struct rt_row_target *target,
			   pid_t creator)
{
	const struct rt_thread *thread = rt_threads_find(&process->threads, creator);

	if (!rt_threads_find(&process->threads, (pid_t)target->moment.tid))
		rt_process_set_thread(process, target, thread ? thread->name : process->name,
				      false);
}

void rt_process_end_thread(struct rt_process *process, const struct rt_row_target *target)
{
	struct rt_thread *thread = rt_threads_find(&process->threads, (pid_t)target->moment.tid);

	if (!thread)
		return;
	end_thread(process, target, thread);
	if (!rt_count(&process->threads))
		rt_process_exit(process, target);
}

void rt_process_map(struct rt_process *process, const struct rt_row_target *target,
		    const struct rt_mapping *mapping)
{
	const struct rt_mapping *old =
		rt_mappings_find_elf(&process->mappings, mapping->start, mapping->end);
	uint64_t time = target->moment.time;

	if (rt_is_misplaced(mapping)) {
		/* A later look has found what it is. */
		if (old && old->area && time < process->known_time)
			return;
		/* Text is being moved, or was unloaded. */
		if (old)
			process->search.pause = 0;
		if (old || !process->search.time)
			process->search.time = time + process->search.pause;
	}
	process->code_size = process->bind_time = 0;
	if (rt_mappings_put(&process->mappings, mapping))
		note_unloads(process, target, &process->mappings);
	note_load(process, target,
		  (struct rt_load){ mapping->start, mapping->end, mapping->offset, mapping->module,
				    false });
}

void rt_process_put_off_search(struct rt_process *process)
{
	process->search.pause = MIN(MAX(2 * process->search.pause, FIRST_PAUSE), LONGEST_PAUSE);
	process->search.time = rt_now() + process->search.pause;
}

void rt_process_update(struct rt_process *process, const struct rt_row_target *target,
		       const struct rt_proc_state *snapshot, bool own_time)
{
	if (!process->announced) {
		set_name(process, snapshot->name);
		free(process->command);
		process->command = snapshot->command ? strdup(snapshot->command) : NULL;
		process->parent = snapshot->stat.parent;
	}
	process->birth = snapshot->stat.birth;
	if (own_time && rt_count(&snapshot->threads))
		end_threads(process, target, 0, &snapshot->threads);
	rt_each(thread, &snapshot->threads) {
		struct rt_row_target own = for_thread(target, thread->tid);

		rt_process_set_thread(process, &own, thread->name, true);
	}
	if (!rt_count(&snapshot->mappings))
		return;
	process->image = snapshot->stat.image;
	process->known_time = snapshot->time;
	if (!snapshot->misplaced)
		process->search.time = 0;
	else if (snapshot->searched)
		rt_process_put_off_search(process);
	update_mappings(process, &snapshot->mappings);
	if (own_time)
		rt_mappings_retain(&process->mappings, &snapshot->mappings);
	note_unloads(process, target, &process->mappings);
	note_loads(process, target);
}
