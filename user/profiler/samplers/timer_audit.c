// SPDX-License-Identifier: MIT
#include "user/profiler/samplers/timer_audit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "ring/system.h"
#include "user/profiler/processes/proc.h"
#include "user/profiler/samplers/timers.h"

/* Less than both may be chance. */
#define NOTABLE_TIME (50 * (int64_t)RING_MS)
#define NOTABLE_PART 5
/* The time of a system call is missing until it returns. */
#define LONGEST_CALL (2 * (int64_t)RING_SECOND)
#define MAX_WARNINGS 5

struct search {
	const struct rt_timer_audit *audit;
	int64_t ours;
	pid_t blocker;
	char name[RT_NAME_SIZE];
};

static bool has_signal(pid_t tid, const char *set)
{
	return rt_proc_status(tid, set, 16) >> (RT_TIMER_SIGNAL - 1) & 1;
}

static bool holds_signal_back(pid_t tid)
{
	return has_signal(tid, "SigPnd") && has_signal(tid, "SigBlk");
}

/* Our threads take no signals. The program's bear its name, which may start as ours do. */
static void examine(void *context, pid_t pid, pid_t tid)
{
	struct search *search = context;
	char name[RT_NAME_SIZE];

	rt_proc_name(pid, tid, name);
	if ((!strncmp(name, "ringtrace-", 10) || !strncmp(name, "iou-wrk-", 8)) &&
	    strcmp(name, search->audit->name) != 0) {
		search->ours += pid == getpid() ? (int64_t)ring_time(rt_thread_clock(tid)) : 0;
	} else if (!search->blocker && holds_signal_back(tid)) {
		search->blocker = tid;
		memcpy(search->name, name, sizeof(name));
	}
}

static struct search search_threads(struct rt_timer_audit *audit)
{
	struct search search = { .audit = audit };

	rt_proc_threads(audit->pid, false, examine, &search);
	audit->ours = MAX(audit->ours, search.ours);
	return search;
}

void rt_timer_audit_start(struct rt_timer_audit *audit, struct rt_timer_auditor *auditor, pid_t pid)
{
	*audit = (struct rt_timer_audit){ .auditor = auditor, .pid = pid };
	rt_proc_name(pid, pid, audit->name);
	if (clock_getcpuclockid(pid, &audit->clock))
		audit->pid = 0;
	rt_timer_audit_update(audit);
	audit->start = audit->cpu;
	if (pid == getpid())
		audit->ours_at_start = search_threads(audit).ours;
}

bool rt_timer_audit_update(struct rt_timer_audit *audit)
{
	uint64_t cpu = audit->pid ? ring_time(audit->clock) : 0;

	if (!audit->exiting)
		audit->cpu = MAX(audit->cpu, cpu);
	return cpu;
}

static int64_t used(const struct rt_timer_audit *audit)
{
	return (int64_t)(audit->cpu - audit->start) - (audit->ours - audit->ours_at_start);
}

static int64_t missing(const struct rt_timer_audit *audit)
{
	return used(audit) - (int64_t)audit->sampled;
}

static int64_t period(const struct rt_timer_audit *audit)
{
	return (int64_t)(RING_SECOND / audit->auditor->config->hz);
}

static int64_t notable(const struct rt_timer_audit *audit)
{
	return NOTABLE_TIME + 4 * period(audit);
}

static void explain(struct rt_timer_audit *audit, const char *cause)
{
	if (!audit->explained && audit->auditor->warnings++ < MAX_WARNINGS)
		audit->auditor->config->log(
			RINGTRACE_WARNING,
			"timers miss CPU time of process %d (%s): %s; perf events and BPF need no signal",
			audit->pid, audit->name, cause);
	audit->explained = true;
}

void rt_timer_audit_refused(struct rt_timer_audit *audit)
{
	explain(audit, "it has its own handler for " RT_TIMER_SIGNAL_NAME);
}

static bool misses_much(const struct rt_timer_audit *audit)
{
	return missing(audit) >= notable(audit) && missing(audit) >= used(audit) / NOTABLE_PART;
}

static void guess(struct rt_timer_audit *audit)
{
	explain(audit, "it took over or blocked " RT_TIMER_SIGNAL_NAME
		       ", has very brief threads, or became a program that cannot load the timers");
}

void rt_timer_audit_search(struct rt_timer_audit *audit)
{
	struct search search;
	char cause[96];

	if (audit->explained || missing(audit) < audit->searched + notable(audit))
		return;
	search = search_threads(audit);
	audit->searched = missing(audit);
	if (missing(audit) < notable(audit))
		return;
	snprintf(cause, sizeof(cause), "its thread %d (%s) blocks " RT_TIMER_SIGNAL_NAME,
		 search.blocker, search.name);
	if (search.blocker)
		explain(audit, cause);
	else if (audit->pid == getpid() && !rt_timers_have_signal())
		explain(audit, "it took over " RT_TIMER_SIGNAL_NAME);
	else if (misses_much(audit) && missing(audit) > LONGEST_CALL)
		guess(audit);
}

static int64_t pool(const struct rt_timer_audit *audit)
{
	struct rt_timer_auditor *auditor = audit->auditor;
	int64_t lost = auditor->missing += missing(audit);

	auditor->used += used(audit);
	if (lost < NOTABLE_PART * notable(audit) || lost < auditor->used / NOTABLE_PART)
		return 0;
	if (!auditor->explained)
		auditor->config->log(
			RINGTRACE_WARNING,
			"timers miss the start and end of each process, which here is much of the CPU time; BPF does not");
	auditor->explained = true;
	auditor->used = auditor->missing = 0;
	return lost;
}

uint64_t rt_timer_audit_end(struct rt_timer_audit *audit)
{
	if (audit->pid == getpid())
		search_threads(audit);
	if (!misses_much(audit) && !(audit->explained && missing(audit) >= notable(audit)))
		return pool(audit) / period(audit);
	guess(audit);
	return missing(audit) / period(audit);
}
