// SPDX-License-Identifier: MIT
/*
 * A process's clock goes with the process, but its whole time then appears in the count that its
 * parent keeps of its children. Less what had been read before, that goes into one ledger for all
 * the processes that have ended, in which the small misses of many brief ones add up.
 */
#include "user/profiler/samplers/audit.h"

#include <stdio.h>
#include <sys/param.h>

#include "user/base/system.h"
#include "user/profiler/processes/processes.h"
#include "user/profiler/retain.h"
#include "user/profiler/samplers/our_threads.h"
#include "user/profiler/timers/cpu_clock.h"

/* Between readings, which take 0.1 % of a CPU at most. */
#define INTERVAL (100 * RT_MS)
#define INTERVAL_PER_COST 1000
/* A timer's sample waits for the end of a system call, and a move out of a cgroup for a sweep. */
#define LONG_DELAY (2 * (int64_t)RT_SECOND)
#define BIRTH_ERROR (10 * RT_MS)
#define MAX_THREADS 256 /* that are made up */
#define MAX_WARNINGS 5
#define NOTABLE_PART 20

static struct rt_cpu_account *get_account(struct rt_audit *audit, pid_t pid)
{
	struct rt_cpu_account *account =
		pid > 0 ? rt_map_put(&audit->accounts, &pid, sizeof(pid)) : NULL;

	if (account)
		account->pid = pid;
	return account;
}

/* In the other scopes, a child's time may have been spent outside. */
static bool follows_children(const struct rt_audit *audit)
{
	return audit->config->scope != RT_SCOPE_SELF && audit->config->scope != RT_SCOPE_CGROUP;
}

static void add_time(struct rt_cpu_ledger *ledger, int64_t time)
{
	ledger->used += time;
	ledger->missing += time;
}

/* Only BPF sees all the time of our own threads, and it is not the program's. */
static void excuse_our_threads(const struct rt_audit *audit, struct rt_cpu_account *account)
{
	int64_t ours;

	if (audit->config->scope != RT_SCOPE_SELF || audit->sampler->ops == &rt_bpf_sampler)
		return;
	ours = MAX(rt_our_threads_time(), account->ours);
	account->ledger.missing -= ours - account->ours;
	account->ours = ours;
}

static int64_t read_own_time(struct rt_cpu_account *account)
{
	int64_t own = (int64_t)rt_time(rt_cpu_clock(account->pid, RT_PROCESS_TIME));

	/* With less, its pid has been used again. */
	account->ended |= own < account->own || (!own && !account->opened);
	return account->ended ? account->own : own;
}

/* One that was born in the scope counts from its birth, and any other from now. */
static void open_account(struct rt_audit *audit, struct rt_cpu_account *account, int64_t own,
			 const struct rt_proc_stat *stat)
{
	account->opened = true;
	if (follows_children(audit) && stat->birth + BIRTH_ERROR > audit->start)
		return;
	account->own = own;
	account->children = (int64_t)stat->children_time;
	excuse_our_threads(audit, account);
	account->ledger = (struct rt_cpu_ledger){ 0 };
}

static void read_account(struct rt_audit *audit, struct rt_cpu_account *account)
{
	int64_t own = read_own_time(account);
	struct rt_proc_stat stat;

	/* It takes CPU time to wait for a child. */
	if (own == account->own)
		return;
	if ((!account->opened || follows_children(audit)) && !rt_proc_stat(account->pid, &stat)) {
		if (!account->opened)
			open_account(audit, account, own, &stat);
		if (follows_children(audit) && (int64_t)stat.children_time > account->children) {
			add_time(&audit->ended, (int64_t)stat.children_time - account->children);
			account->children = (int64_t)stat.children_time;
			audit->reaper = account->pid;
		}
	}
	if (account->opened) {
		add_time(&account->ledger, own - account->own);
		account->own = own;
	}
}

/* Without perf events, nothing tells of a child that does not load the timers. */
static void meet_child(void *context, pid_t pid, pid_t tid)
{
	struct rt_audit *audit = context;

	if (pid == tid && !rt_map_find(&audit->accounts, &pid, sizeof(pid)) &&
	    get_account(audit, pid) && !rt_processes_find(audit->sampler->processes, pid))
		rt_processes_introduce(audit->sampler->processes, pid);
}

static void meet_processes(struct rt_audit *audit)
{
	struct rt_processes *processes = audit->sampler->processes;

	if (audit->sampler->ops == &rt_timer_sampler && !audit->sampler->perf &&
	    audit->config->scope == RT_SCOPE_COMMAND)
		rt_proc_threads(audit->config->pid, true, meet_child, audit);
	rt_map_each(process, &processes->by_pid)
		if (rt_process_is_running(process))
			get_account(audit, process->pid);
}

void rt_audit_read(struct rt_audit *audit, bool last)
{
	uint64_t now = rt_now(), cost;

	if (!audit->sampler || (!last && now < audit->next_reading))
		return;
	cost = rt_time(CLOCK_THREAD_CPUTIME_ID);
	meet_processes(audit);
	rt_map_each(account, &audit->accounts)
		read_account(audit, account);
	/* One that was waited for meanwhile would count twice, with no later reading to undo it. */
	rt_map_each(account, &audit->accounts)
		if (last)
			read_own_time(account);
	cost = rt_time(CLOCK_THREAD_CPUTIME_ID) - cost;
	audit->next_reading = now + MAX(INTERVAL, cost * INTERVAL_PER_COST);
	audit->has_read = true;
}

void rt_audit_start(struct rt_audit *audit, struct rt_sampler *sampler,
		    const struct rt_profiler_config *config)
{
	int64_t period = (int64_t)(RT_SECOND / config->hz);
	bool waits = sampler->ops->grant || config->scope == RT_SCOPE_CGROUP;

	*audit = (struct rt_audit){
		.sampler = sampler,
		.config = config,
		.rules = { period, sampler->ops->grant ? MAX(period, rt_kernel_tick()) : period,
			   waits ? LONG_DELAY : (int64_t)INTERVAL },
		.start = rt_time(CLOCK_BOOTTIME),
	};
	get_account(audit, config->pid);
	rt_map_each(process, &sampler->processes->by_pid)
		get_account(audit, process->pid);
	rt_map_each(account, &audit->accounts)
		read_account(audit, account);
}

/*
 * dotnet-trace charges a sample with the time up to its thread's next one, and no row may be older
 * than those written. So these follow each other from now on, on as many made-up threads as that
 * takes.
 */
static void show(struct rt_audit *audit, rt_timeline *timeline, pid_t pid, uint64_t periods,
		 uint64_t from)
{
	uint64_t period = audit->rules.period;
	uint64_t threads = MIN(howmany(periods, MAX(INTERVAL / period, 1)), MAX_THREADS);
	uint64_t step = MIN(period, INTERVAL / howmany(periods, threads));
	union {
		struct rt_sample sample;
		char room[sizeof(struct rt_sample) + sizeof(__u64)];
	} out = { .sample = { .pid = pid, .user_depth = 1, .thread_name = "[unsampled]" } };

	out.sample.frames[0] = RT_FRAME_UNSAMPLED;
	for (uint64_t i = 0; i < periods; i++) {
		out.sample.tid = (i % threads + 1) * RT_PID_LIMIT + pid;
		out.sample.time = from + i / threads * step;
		rt_sampler_deliver(timeline, &out.sample, sizeof(out), 0);
	}
	audit->shown_until = MAX(audit->shown_until, out.sample.time + step);
}

static bool is_notable(const struct rt_cpu_ledger *ledger)
{
	return ledger->shown > ledger->used / NOTABLE_PART;
}

/* Of @process, or of those that have ended. @cause may be empty. */
static void warn(struct rt_audit *audit, const struct rt_process *process, const char *cause)
{
	char whose[64] = "brief processes";

	if (process)
		snprintf(whose, sizeof(whose), "process %d (%s)", process->pid, process->name);
	if (audit->warnings++ < MAX_WARNINGS)
		audit->config->log(RINGTRACE_WARNING,
				   "some CPU time of %s is shown as [unsampled]: %s", whose,
				   *cause ? cause : audit->sampler->blind_spots);
}

/* At once, while the process is still there to look at. */
static void seek_cause(struct rt_audit *audit, struct rt_cpu_account *account,
		       char cause[RT_CAUSE_SIZE])
{
	if (rt_cpu_ledger_is_short(&account->ledger, &audit->rules))
		excuse_our_threads(audit, account);
	if (!account->warned && audit->warnings < MAX_WARNINGS && audit->sampler->ops->explain &&
	    rt_cpu_ledger_is_short(&account->ledger, &audit->rules))
		audit->sampler->ops->explain(audit->sampler, account->pid, cause);
}

/* A command's exec may be among what the last drain has yet to replay. */
static bool can_be_given_time(const struct rt_audit *audit, pid_t pid, bool last)
{
	const struct rt_process *process = rt_processes_find(audit->sampler->processes, pid);

	return (process && process->announced) ||
	       (last && audit->config->scope == RT_SCOPE_COMMAND && pid == audit->config->pid);
}

static void settle_account(struct rt_audit *audit, struct rt_cpu_account *account,
			   rt_timeline *timeline, uint64_t from, bool last)
{
	const struct rt_process *process =
		rt_processes_find(audit->sampler->processes, account->pid);
	char cause[RT_CAUSE_SIZE] = "";
	uint64_t periods;

	account->left = audit->config->scope == RT_SCOPE_CGROUP && (!process || process->gone_time);
	if (account->left || !can_be_given_time(audit, account->pid, last))
		return;
	seek_cause(audit, account, cause);
	periods =
		rt_cpu_ledger_settle(&account->ledger, &audit->rules, from, last || account->ended);
	if (periods)
		show(audit, timeline, account->pid, periods, from);
	if (!account->warned && (*cause || is_notable(&account->ledger))) {
		warn(audit, process, cause);
		account->warned = true;
	}
}

/* Its time goes to its parent's count. If that is out of the scope, we can only show too little. */
static void close_account(struct rt_audit *audit, struct rt_cpu_account *account)
{
	int64_t counted = account->pid == audit->config->pid ? 0 : account->own + account->children;

	audit->ended.missing += account->ledger.missing - counted;
	audit->ended.used = MAX(audit->ended.used + account->ledger.used - counted, 0);
}

static void settle_ended(struct rt_audit *audit, rt_timeline *timeline, uint64_t from, bool last)
{
	uint64_t periods;

	if (!can_be_given_time(audit, audit->reaper, last))
		audit->reaper = audit->config->pid;
	if (!follows_children(audit) || !can_be_given_time(audit, audit->reaper, last))
		return;
	periods = rt_cpu_ledger_settle(&audit->ended, &audit->rules, from, last);
	if (!periods)
		return;
	/* On the same threads as the reaper's own. */
	show(audit, timeline, audit->reaper, periods, MAX(from, audit->shown_until));
	if (!audit->warned_of_ended && is_notable(&audit->ended)) {
		warn(audit, NULL, "");
		audit->warned_of_ended = true;
	}
}

void rt_audit_settle(struct rt_audit *audit, rt_timeline *timeline, size_t first, bool last)
{
	const struct rt_timeline_event *all = timeline->items;
	uint64_t now = rt_now(), from = MIN(MAX(now, audit->shown_until), now + INTERVAL);
	struct rt_cpu_account *account = NULL;
	bool closing = false;

	if (!audit->sampler)
		return;
	for (size_t i = first; i < rt_count(timeline); i++) {
		if (all[i].kind != RT_SAMPLED || all[i].sample->kind != RT_SAMPLE_CPU)
			continue;
		if (!account || account->pid != all[i].pid)
			account = get_account(audit, all[i].pid);
		if (account)
			account->ledger.missing -= audit->rules.period;
	}
	if (!audit->has_read)
		return;
	audit->has_read = false;
	rt_map_each(each, &audit->accounts) {
		settle_account(audit, each, timeline, from, last);
		if (each->ended || each->left) {
			close_account(audit, each);
			closing = true;
		}
	}
	if (closing)
		rt_map_retain(each, &audit->accounts, !each->ended && !each->left);
	settle_ended(audit, timeline, from, last);
}
