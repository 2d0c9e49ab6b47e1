/* SPDX-License-Identifier: MIT */
/* From an address to its unwind rule: area ─▶ file ─▶ table ─▶ row. */
#pragma once

#include <linux/errno.h>

#include "bpf/areas.h"
#include "bpf/rule.h"
#include "bpf/tables.h"

#define VM_ACCOUNT 0x100000 /* it is or was writable */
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
	CODE_UNKNOWN,	/* user space may know better */
	CODE_IN_MEMORY, /* only from find_table() */
	NOT_CODE,
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, RT_MAX_FILES);
	__type(key, struct file_key);
	__type(value, struct rt_known_code);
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

/* Areas share the map with files, none of which has a @system of 0. */
static __always_inline struct file_key key_of_area(__u64 area, __u64 end_code, __u64 start_stack)
{
	return (struct file_key){ .inode = area, .generation = end_code, .size = start_stack };
}

/* Memory in the program's own text, or just below a library's rest or data, is mostly text moved.
 */
__noinline int may_be_moved_text(const struct code *code)
{
	struct mm_struct *mm = current_mm();
	struct vm_area_struct *vma;
	struct area next;

	if (!RT_KERNEL_UNWIND || !code)
		return false;
	if (code->start < mm->end_code && code->end > mm->start_code)
		return true;
	if (!find_area(code->end, &next) || next.flags & VM_MAYSHARE)
		return false;
	vma = next.vma;
	return BPF_CORE_READ(vma, vm_file) &&
	       (BPF_CORE_READ(vma, vm_pgoff) || next.flags & VM_ACCOUNT);
}

/* Returns an enum code_state. Memory that is no file's, and has no table, is left to the caller. */
__noinline int find_table(__u64 vma_address, __u64 flags, struct code *code)
{
	struct vm_area_struct *vma = (void *)vma_address;
	__u64 offset = BPF_CORE_READ(vma, vm_pgoff) << page_shift;
	struct mm_struct *mm = current_mm();
	struct rt_known_code *known;
	struct file_key key;
	bool is_file;

	if (!RT_KERNEL_UNWIND || !code)
		return CODE_UNKNOWN;
	/* Loaders map privately; what is shared and has no name is a JIT's. */
	is_file = identify(vma, &key) &&
		  (!(flags & VM_MAYSHARE) || BPF_CORE_READ(vma, vm_file, f_inode, i_nlink));
	known = is_file ? bpf_map_lookup_elem(&files, &key) : NULL;
	if (known && offset < known->end && offset + (code->end - code->start) > known->start) {
		code->table = known->table;
		code->bias = code->start - offset;
		return CODE_KNOWN;
	}
	key = key_of_area(rt_area_key(code->start, code->end, key.inode, key.inode ? offset : 0),
			  mm->end_code, mm->start_stack);
	known = bpf_map_lookup_elem(&files, &key);
	if (!known || bpf_ktime_get_ns() > known->until)
		return is_file ? CODE_UNKNOWN : CODE_IN_MEMORY;
	code->table = known->table;
	code->bias = known->bias;
	return CODE_KNOWN;
}

/* Returns an enum code_state. */
__noinline int find_code(__u64 address, struct code *code)
{
	struct area area;
	int state;

	if (!code)
		return CODE_UNKNOWN;
	/* Frame pointers lead into gaps all the time, which is not worth a copy. */
	if (!find_area(address, &area))
		return area.vma || use_tables ? CODE_UNKNOWN : NOT_CODE;
	if (!(area.flags & VM_EXEC))
		return NOT_CODE;
	*code = (struct code){ .start = area.start, .end = area.end };
	if (!RT_KERNEL_UNWIND || !use_tables)
		return CODE_KNOWN;
	state = find_table((__u64)area.vma, area.flags, code);
	if (state == CODE_IN_MEMORY)
		return may_be_moved_text(code) ? CODE_UNKNOWN : CODE_KNOWN;
	return state;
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
	__u64 words[sizeof(struct rt_table_binding) / sizeof(__u64)];
	struct rt_table_binding binding;
	struct file_key key;
	struct area area;

#pragma unroll
	for (__u32 i = 0; i < sizeof(words) / sizeof(*words); i++)
		words[i] = context->args[i];
	__builtin_memcpy(&binding, words, sizeof(binding));
	binding.code.until = bpf_ktime_get_ns() + RT_AREA_LIFE;
	if (binding.area)
		key = key_of_area(binding.area, binding.image.end_code, binding.image.start_stack);
	else if (!find_area(binding.address, &area))
		return -EFAULT;
	else if (!identify(area.vma, &key))
		return -ENOENT;
	return (int)bpf_map_update_elem(&files, &key, &binding.code, BPF_ANY);
}
