/* SPDX-License-Identifier: MIT */
/*
 * One process, with its threads and mappings. Once it is announced in the trace, each change is
 * written there as an event: of Ringtrace-Process, and as stock tools need it.
 */
#pragma once

#include "user/profiler/processes/proc_state.h"
#include "user/profiler/rows/late.h"

struct rt_rows;

/* Who ran where, and when. */
struct rt_moment {
	uint64_t time;
	uint32_t pid, tid, cpu;
};

/* Where a row goes, and the thread and time that it has. */
struct rt_row_target {
	struct rt_rows *rows;
	struct rt_moment moment;
};

/* A module as the trace was told of it. */
struct rt_load {
	uint64_t start, end, offset;
	struct rt_module *module; /* a reference */
	bool inherited;		  /* the event was the parent's */
};

struct rt_process {
	pid_t pid, parent;
	uint64_t birth; /* tells processes with one pid apart; 0 until /proc does */
	bool announced, exited;
	bool forgotten; /* it was announced before the latest boundary, and not named since */
	rt_threads threads;
	uint64_t gone_time; /* when it was found to have left the scope or the system, or 0 */

	/* The rest is of one program's run: an exec starts it afresh. */
	char name[RT_NAME_SIZE];
	char *command;	       /* may be NULL */
	struct rt_image image; /* zeros until a sample or /proc tells */
	rt_mappings mappings;
	rt_mappings kernel;	 /* TraceEvent wants the kernel's again in every process */
	rt_mappings interpreted; /* of made-up addresses, from the first stack that has one */
	rt_vector(struct rt_load) loads;
	struct rt_symbol_set *sets; /* of the providers that follow a process */
	struct rt_late late;
	uint64_t start_time; /* of the program, if that was heard */
	bool sampled;
	bool awaits_command;
	uint64_t known_time;  /* when the mappings were last known to be whole */
	uint64_t scan_time;   /* when /proc was last asked */
	uint64_t served_from; /* the time of the sample that caused that */
	uint64_t check_time;  /* when /proc was last asked for the image alone */
	uint64_t code_size;   /* as of the last look for unloads; 0 after a new mapping */
	uint64_t told_time;   /* of the latest sample that has told of its own libraries */
	uint64_t bind_time;   /* when the kernel should next be told of the code that was placed */
	/* For the files of misplaced code. Most is a JIT's, so ever more seldom. */
	struct {
		uint64_t time; /* of the next one, or 0 if there is no such code */
		uint64_t pause;
	} search;
};

static inline bool rt_process_is_running(const struct rt_process *process)
{
	return process->announced && !process->exited && !process->gone_time;
}

/* Writes that the process is there, with its threads and modules, unless that is done. */
void rt_process_announce(struct rt_process *process, const struct rt_row_target *target,
			 bool existing);
/* At a boundary. Its next announcement writes its name again; its start is not written twice. */
void rt_process_forget(struct rt_process *process);
/* Makes it a new process: a copy of @parent, made by @thread, where those are known. */
void rt_process_fork(struct rt_process *child, const struct rt_row_target *target,
		     struct rt_process *parent, pid_t thread);
/* Takes @command over. Announces a process that was not known to be alive. */
void rt_process_exec(struct rt_process *process, const struct rt_row_target *target,
		     const char *name, char *command);
/* Its mappings stay, for the samples that are taken while it is torn down. */
void rt_process_exit(struct rt_process *process, const struct rt_row_target *target);

/* These are about the thread of @target. */
void rt_process_add_thread(struct rt_process *process, const struct rt_row_target *target,
			   pid_t creator);
/* Adds it or renames it. */
void rt_process_set_thread(struct rt_process *process, const struct rt_row_target *target,
			   const char *name, bool existing);
void rt_process_end_thread(struct rt_process *process, const struct rt_row_target *target);

void rt_process_map(struct rt_process *process, const struct rt_row_target *target,
		    const struct rt_mapping *mapping);
/* After a search, or in place of one that could not be made. */
void rt_process_put_off_search(struct rt_process *process);
/* Adds what @snapshot has. If it was taken at the @own_time of @target, removes the rest. */
void rt_process_update(struct rt_process *process, const struct rt_row_target *target,
		       const struct rt_proc_state *snapshot, bool own_time);

/* Leaves only the pid. */
void rt_process_clear(struct rt_process *process);
