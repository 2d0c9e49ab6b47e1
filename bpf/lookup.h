/* SPDX-License-Identifier: MIT */
/* From an address to its unwind rule: area ─▶ file ─▶ table ─▶ row. */
#pragma once

#include <linux/errno.h>

#include "bpf/areas.h"
#include "bpf/rule.h"
#include "bpf/tables.h"

#define CACHE_BITS 11
#define TRAIL_SIZE 64
#define HASH_FACTOR 0x9e3779b97f4a7c15
#define MAX_BISECTIONS 32

const volatile __u32 page_shift;
const volatile bool use_tables;

__u32 table_used[RT_MAX_TABLES];

/* An executable area. */
struct code {
	__u64 start, end;
	__u64 bias; /* an address less its offset in the file */
	struct rt_table_handle table;
};

enum code_state {
	CODE_KNOWN,
	CODE_UNKNOWN, /* user space may know better */
	NOT_CODE,
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, RT_MAX_FILES);
	__type(key, struct file_key);
	__type(value, struct rt_table_handle);
} files SEC(".maps");

struct rows {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE | BPF_F_INNER_MAP);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct rt_unwind_row));
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH_OF_MAPS);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, RT_MAX_TABLES);
	__type(key, __u32);
	__array(values, struct rows);
} tables SEC(".maps");

/* A bisection touches a dozen cold cache lines, and most frames were in the last sample too. */
struct cache {
	__u64 trail_size;
	__u16 trail[TRAIL_SIZE]; /* the lines that the last walk used */
	struct line {
		__u32 id, offset, rule;
	} lines[1 << CACHE_BITS];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cache);
} caches SEC(".maps");

static __always_inline enum code_state find_table(struct vm_area_struct *vma, struct code *code)
{
	struct rt_table_handle *table;
	struct file_key key;

	if (!identify(vma, &key))
		return CODE_KNOWN;
	table = bpf_map_lookup_elem(&files, &key);
	if (!table)
		return CODE_UNKNOWN;
	code->table = *table;
	code->bias = code->start - (BPF_CORE_READ(vma, vm_pgoff) << page_shift);
	return CODE_KNOWN;
}

/* Returns an enum code_state. */
__noinline int find_code(__u64 address, struct code *code)
{
	struct area area;

	if (!code)
		return CODE_UNKNOWN;
	/* Frame pointers lead into gaps all the time, which is not worth a copy. */
	if (!find_area(address, &area))
		return area.vma || use_tables ? CODE_UNKNOWN : NOT_CODE;
	if (!(area.flags & VM_EXEC))
		return NOT_CODE;
	*code = (struct code){ .start = area.start, .end = area.end };
	/* Loaders map privately; shared code is a JIT's. */
	if (!RT_KERNEL_UNWIND || !use_tables || area.flags & VM_MAYSHARE)
		return CODE_KNOWN;
	return find_table(area.vma, code);
}

struct bisection {
	void *rows;
	__u32 *state; /* low, high and the rule so far; off the stack, to spare the verifier */
	__u32 offset;
};

static long bisect(__u32 round, struct bisection *bisection)
{
	__u32 *state = bisection->state, middle = (state[0] + state[1]) / 2;
	struct rt_unwind_row *row = bpf_map_lookup_elem(bisection->rows, &middle);

	(void)round;
	if (!row)
		return 1;
	if (row->offset <= bisection->offset) {
		state[0] = middle + 1;
		state[2] = row->rule;
	} else {
		state[1] = middle;
	}
	return state[0] >= state[1];
}

struct search {
	__u32 state[3];
};

/* Fills @line, unless the table is not there. */
__noinline int search_table(const struct code *code, __u32 offset, struct search *search,
			    struct line *line)
{
	struct bisection bisection = { .offset = offset };
	__u32 id;

	if (!RT_KERNEL_UNWIND || !code || !search || !line)
		return false;
	id = code->table.id;
	bisection.rows = bpf_map_lookup_elem(&tables, &id);
	if (!bisection.rows)
		return false;
	*search = (struct search){ { 0, code->table.count, RT_RULE_NONE } };
	bisection.state = search->state;
	bpf_loop(MAX_BISECTIONS, bisect, &bisection, 0);
	*line = (struct line){ id, offset, search->state[2] };
	return true;
}

/*
 * An interrupt finds the CPU's own caches cold, and a walk waits for each line before it knows the
 * next. These loads do not depend on each other, so they all wait at once.
 */
__noinline int warm_up(struct cache *cache)
{
	if (!RT_KERNEL_UNWIND || !cache)
		return 0;
#pragma nounroll
	for (__u64 i = 0; i < TRAIL_SIZE && i < cache->trail_size; i++)
		(void)*(volatile __u32 *)&cache->lines[cache->trail[i] % (1 << CACHE_BITS)].offset;
	cache->trail_size = 0;
	return 0;
}

/* The rule, or -ENOENT if the table is not there. */
static __always_inline __s64 find_rule(const struct code *code, __u64 address,
				       struct search *search, struct cache *cache)
{
	__u64 offset = address - code->bias, id = code->table.id;
	__u64 index = (id << 32 | offset) * HASH_FACTOR >> (64 - CACHE_BITS);
	struct line *line = &cache->lines[index];

	if (!RT_KERNEL_UNWIND || !code->table.count || offset >> 32)
		return RT_RULE_NONE;
	cache->trail[cache->trail_size++ % TRAIL_SIZE] = index;
	if ((line->id != id || line->offset != offset) && !search_table(code, offset, search, line))
		return -ENOENT;
	return line->rule;
}

/* Is not attached: user space runs it, with a struct rt_table_binding. */
SEC("raw_tp")
int ringtrace_bind(struct bpf_raw_tracepoint_args *context)
{
	union {
		__u64 word;
		struct rt_table_handle handle;
	} table = { context->args[1] };
	struct file_key key;
	struct area area;

	if (!find_area(context->args[0], &area))
		return -EFAULT;
	if (!identify(area.vma, &key))
		return -ENOENT;
	return (int)bpf_map_update_elem(&files, &key, &table.handle, BPF_ANY);
}
