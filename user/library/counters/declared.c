// SPDX-License-Identifier: MIT
/* The program's own counters. Updates neither lock nor allocate. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/rseq.h>

#include "ring/set.h"
#include "user/base/dict.h"
#include "user/base/log.h"
#include "user/base/strings.h"
#include "user/library/counters/counter.h"
#include "user/library/events/registry.h"

/* A sum has a cell for each CPU. This many sums share one page of each. */
#define STRIDE ((size_t)512)
#define LISTS 256

struct rt_counter *rt_counters = rt_built_in_counters;

static uint32_t cpus;

static __attribute__((noinline)) uint32_t cpu_without_rseq(void)
{
	RT_KEEP_ERRNO;
	uint32_t cpu = sched_getcpu();

	return cpu < cpus ? cpu : 0;
}

/* Atomic, since the thread may move after it has read its CPU. */
void ringtrace_count_(struct ringtrace_counter *counter, uint64_t amount)
{
	volatile struct rseq *area = (void *)((char *)__builtin_thread_pointer() + __rseq_offset);
	uint64_t *cells = counter->value;
	uint32_t cpu = area->cpu_id;

	if (cells)
		__atomic_fetch_add(&cells[(cpu < cpus ? cpu : cpu_without_rseq()) * STRIDE], amount,
				   __ATOMIC_RELAXED);
}

void ringtrace_gauge_set_(struct ringtrace_counter *counter, double value)
{
	if (counter->value)
		__atomic_store((double *)counter->value, &value, __ATOMIC_RELAXED);
}

void ringtrace_gauge_add_(struct ringtrace_counter *counter, double change)
{
	double *gauge = counter->value, old, new;

	if (!gauge)
		return;
	__atomic_load(gauge, &old, __ATOMIC_RELAXED);
	do
		new = old + change;
	while (!__atomic_compare_exchange(gauge, &old, &new, true, __ATOMIC_RELAXED,
					  __ATOMIC_RELAXED));
}

uint64_t rt_counter_total(const struct rt_counter *counter)
{
	uint64_t total = counter->total ? counter->total() : 0;

	for (uint32_t cpu = 0; counter->cells && cpu < cpus; cpu++)
		total += rt_atomic_load(&counter->cells[cpu * STRIDE], RELAXED);
	return total;
}

double rt_counter_gauge(const struct rt_counter *counter)
{
	double value;

	__atomic_load(&counter->value, &value, __ATOMIC_RELAXED);
	return counter->gauge ? counter->gauge() : value;
}

static uint64_t *new_cells(void)
{
	static uint64_t *pages;
	static size_t used = STRIDE;

	if (!cpus)
		cpus = ring_possible_cpus();
	if (used == STRIDE) {
		pages = mmap(NULL, cpus * STRIDE * sizeof(*pages), PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (pages == MAP_FAILED)
			return NULL;
		used = 0;
	}
	return pages + used++;
}

static struct rt_counter *create(const struct ringtrace_counter_declaration *declaration)
{
	const char *provider = declaration->provider->name, *name = declaration->name;
	const char *title = declaration->title && *declaration->title ? declaration->title : name;
	const char *unit = declaration->unit ?: "";
	struct rt_counter *counter = calloc(1, sizeof(*counter) + strlen(provider) + strlen(name) +
						       strlen(title) + strlen(unit) + 4);
	char *at;

	if (!counter ||
	    (declaration->kind == RINGTRACE_KIND_SUM && !(counter->cells = new_cells()))) {
		rt_log(RINGTRACE_ERROR, "the counter %.200s will not count: out of memory", name);
		free(counter);
		return NULL;
	}
	at = (char *)(counter + 1);
	counter->provider = rt_keep_string(&at, provider);
	counter->name = rt_keep_string(&at, name);
	counter->title = rt_keep_string(&at, title);
	counter->unit = rt_keep_string(&at, unit);
	counter->kind = declaration->kind;
	counter->next = rt_counters;
	rt_counters = counter;
	rt_counter_offer(counter);
	return counter;
}

static struct rt_counter *find_or_create(const struct ringtrace_counter_declaration *declaration)
{
	static struct rt_counter *lists[LISTS];
	struct rt_counter **at =
		&lists[rt_hash(declaration->name, strlen(declaration->name), 0) % LISTS];

	while (*at &&
	       ((*at)->kind != declaration->kind || strcmp((*at)->name, declaration->name) != 0 ||
		strcmp((*at)->provider, declaration->provider->name) != 0))
		at = &(*at)->next_in_list;
	return *at = *at ?: create(declaration);
}

void ringtrace_register_counter_(struct ringtrace_counter *counter,
				 const struct ringtrace_counter_declaration *declaration)
{
	RT_GUARD(caller, &rt_events);
	struct rt_counter *shared = counter->shared = find_or_create(declaration);

	if (shared) {
		counter->value = shared->cells ? (void *)shared->cells : &shared->value;
		/* A library that is loaded again starts afresh. */
		if (!shared->declarations++)
			shared->value = 0;
	}
}

void ringtrace_unregister_counter_(struct ringtrace_counter *counter)
{
	struct rt_counter *shared = counter->shared;
	RT_GUARD(caller, &rt_events);

	if (shared && !--shared->declarations)
		shared->unloaded = rt_now();
	counter->shared = NULL;
}
