// SPDX-License-Identifier: MIT
#include "user/profiler/samplers/bpf_scope.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <signal.h>

#include "user/base/system.h"

/* The side-band records tell of an orphan, which no walk finds, but only once they are replayed. */
#define REPAIR_TIME (6 * RT_SECOND)
#define REPAIR_INTERVAL (200 * RT_MS)

static void add(void *context, pid_t pid, pid_t tid)
{
	struct sampler_bpf *bpf = context;

	(void)tid;
	__atomic_fetch_or(&bpf->bss->scope[pid / 64], 1ULL << pid % 64, __ATOMIC_SEQ_CST);
}

static bool has(const struct sampler_bpf *bpf, pid_t pid)
{
	return __atomic_load_n(&bpf->bss->scope[pid / 64], __ATOMIC_RELAXED) >> pid % 64 & 1;
}

int rt_bpf_scope_add(struct rt_bpf_scope *scope, pid_t pid, bool descendants)
{
	return rt_proc_threads(pid, descendants, add, scope->bpf);
}

static uint64_t misses_of(const struct bpf_program *program)
{
	struct bpf_prog_info info = { 0 };
	uint32_t size = sizeof(info);

	bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size);
	return info.recursion_misses;
}

/* A command that is held back is known from its exec on. One walk serves a parent's children. */
static void add_known(struct rt_bpf_scope *scope, const struct rt_processes *known)
{
	rt_map_each(process, &known->by_pid) {
		struct rt_proc_stat stat;

		if (rt_process_is_running(process) && !rt_proc_stat(process->pid, &stat) &&
		    (!process->birth || process->birth == stat.birth) &&
		    (!has(scope->bpf, process->pid) || !has(scope->bpf, stat.parent)))
			rt_bpf_scope_add(scope, process->pid, true);
	}
}

void rt_bpf_scope_repair(struct rt_bpf_scope *scope, const struct rt_processes *known)
{
	struct sampler_bpf *bpf = scope->bpf;
	uint64_t misses, now = rt_now();

	if (!bpf_program__autoload(bpf->progs.ringtrace_fork))
		return;
	misses = misses_of(bpf->progs.ringtrace_fork) + misses_of(bpf->progs.ringtrace_exec);
	if (misses != scope->misses)
		scope->repair_until = now + REPAIR_TIME;
	scope->misses = misses;
	if (now < scope->next_repair || now > scope->repair_until)
		return;
	add_known(scope, known);
	scope->next_repair = rt_now() + REPAIR_INTERVAL;
}

static bool is_unused(pid_t pid)
{
	return kill(pid, 0) && errno == ESRCH;
}

pid_t rt_bpf_scope_next(const struct sampler_bpf *bpf, pid_t after)
{
	uint64_t wanted = ~1ULL << after % 64;

	for (int i = after / 64; i < RT_PID_LIMIT / 64; i++, wanted = ~0ULL) {
		uint64_t bits = __atomic_load_n(&bpf->bss->scope[i], __ATOMIC_RELAXED) & wanted;

		if (bits)
			return 64 * i + __builtin_ctzll(bits);
	}
	return 0;
}

void rt_bpf_scope_sweep(struct rt_bpf_scope *scope)
{
	if (!bpf_program__autoload(scope->bpf->progs.ringtrace_fork))
		return;
	for (pid_t pid = 0; (pid = rt_bpf_scope_next(scope->bpf, pid));) {
		if (!is_unused(pid))
			continue;
		__atomic_fetch_and(&scope->bpf->bss->scope[pid / 64], ~(1ULL << pid % 64),
				   __ATOMIC_SEQ_CST);
		/* A fork has taken it meanwhile, perhaps in scope. */
		if (!is_unused(pid))
			scope->repair_until = rt_now() + REPAIR_TIME;
	}
}
