// SPDX-License-Identifier: MIT
#include "user/unwind/self.h"

#include "bpf/unwind.h"
#include "user/unwind/instructions.h"
#include "user/unwind/loaded.h"
#include "user/unwind/readable.h"

#define likely(condition) __builtin_expect(!!(condition), 1)

#define SET_BITS 11
#define WAYS 4
#define MAX_OWN_FRAMES 8 /* between rt_unwind_self() and its leaf */

/*
 * Each word is a rule under 32 bits of its address's hash, and stands alone: threads and signal
 * handlers that race here can only lose one.
 */
static uint64_t cache[1 << SET_BITS][WAYS] __attribute__((aligned(8 * WAYS)));

struct memory {
	struct rt_range stack;
	uint64_t page; /* the last that was found readable outside @stack */
};

static uint64_t hash_of(uint64_t address, uint64_t identity)
{
	return (address ^ identity) * 0x9e3779b97f4a7c15;
}

static uint32_t tag_of(uint64_t hash)
{
	return hash >> (32 - SET_BITS);
}

RT_STEP_INLINE bool recall(uint64_t hash, uint32_t *rule)
{
	const uint64_t *set = cache[hash >> (64 - SET_BITS)];

	for (size_t way = 0; way < WAYS; way++) {
		uint64_t word = __atomic_load_n(&set[way], __ATOMIC_RELAXED);

		*rule = word;
		if (likely(word >> 32 == tag_of(hash)))
			return true;
	}
	return false;
}

static void remember(uint64_t hash, uint32_t rule)
{
	uint64_t *set = cache[hash >> (64 - SET_BITS)], word = (uint64_t)tag_of(hash) << 32 | rule;

	for (size_t way = 0; way < WAYS && word; way++)
		word = __atomic_exchange_n(&set[way], word, __ATOMIC_RELAXED);
}

/* For code that may be unloaded, or is met for the first time. @object is the last one found. */
static __attribute__((noinline)) uint32_t find_rule(struct rt_object *object, uint64_t address)
{
	uint64_t hash;
	uint32_t rule;

	if (address - object->start >= object->size && !rt_object_find(object, address))
		return RT_RULE_NONE;
	if (object->identity == RT_NAMELESS)
		return rt_object_rule(object, address);
	hash = hash_of(address, object->identity);
	if (!recall(hash, &rule))
		remember(hash, rule = rt_object_rule(object, address));
	return rule;
}

RT_STEP_INLINE bool rt_unwind_read(void *context, __u64 address, __u64 *word)
{
	struct memory *memory = context;

	if (address % 8)
		return false;
	if (!likely(address - memory->stack.start < memory->stack.size) &&
	    address / RT_PROBED_SIZE != memory->page) {
		if (!rt_readable(address))
			return false;
		memory->page = address / RT_PROBED_SIZE;
	}
	*word = *(const volatile __u64 *)address;
	return true;
}

/* What follows a return address may be another function, so only a signal's stub counts there. */
static __attribute__((noinline)) uint32_t rule_without_cfi(uint64_t pc, bool exact)
{
	uint64_t page = pc & -(uint64_t)RT_PROBED_SIZE;

	if (!(exact || RT_AARCH64) || !rt_readable(pc))
		return RT_RULE_NONE;
	if (exact)
		return rt_rule_by_instructions((void *)page, RT_PROBED_SIZE, pc - page);
	return rt_is_signal_stub((void *)page, RT_PROBED_SIZE, pc - page) ? RT_RULE_SIGNAL
									  : RT_RULE_NONE;
}

RT_STEP_INLINE uint32_t rule_of(const struct rt_registers *registers, struct rt_object *object)
{
	uint64_t address = rt_unwind_address(registers);
	uint32_t rule;

	if (!likely(recall(hash_of(address, RT_PERMANENT), &rule)))
		rule = find_rule(object, address);
	return likely(rule != RT_RULE_NONE) ? rule
					    : rule_without_cfi(registers->pc, registers->exact);
}

/* Leaves out the frames before the one that returns to @leaf, if that is not 0. */
static __attribute__((no_sanitize("address"))) size_t
walk(const struct rt_registers *start, uint64_t leaf, __u64 *frames, size_t capacity)
{
	struct rt_registers registers = *start;
	struct memory memory = { rt_own_stack(start->sp), UINT64_MAX };
	struct rt_object object;
	size_t depth = 0, own = 0;
	enum rt_step step;
	uint32_t rule;

	object.start = object.size = 0;
	do {
		if (likely(!leaf) || registers.pc == leaf) {
			frames[depth++] = rt_unwind_address(&registers);
			leaf = 0;
		}
		rule = rule_of(&registers, &object);
		step = rt_unwind_step(&registers, rule, &memory);
	} while (step == RT_STEP_CALLER && (leaf ? ++own < MAX_OWN_FRAMES : depth < capacity - 1));
	if (leaf)
		frames[depth++] = leaf - 1;
	else if (step == RT_STEP_END)
		return depth;
	else if (step != RT_STEP_CALLER && depth > 1)
		depth -= rt_unwind_doubtful(&registers, rule);
	frames[depth] = step == RT_STEP_CALLER && !leaf ? RT_FRAME_TRUNCATED : RT_FRAME_BROKEN;
	return depth + 1;
}

size_t rt_unwind_context(const ucontext_t *context, __u64 *frames, size_t capacity)
{
#if RT_AARCH64
	const mcontext_t *saved = &context->uc_mcontext;
	struct rt_registers registers = { saved->pc, saved->sp, saved->regs[29], saved->regs[30],
					  .exact = true };
#else
	const greg_t *saved = context->uc_mcontext.gregs;
	struct rt_registers registers = {
		saved[REG_RIP],
		saved[REG_RSP],
		saved[REG_RBP],
		saved[REG_RBX],
		.exact = true,
		.scratch = { saved[REG_RAX], saved[REG_RDI], saved[REG_R9], saved[REG_R10],
			     saved[REG_R11] },
	};
#endif

	return walk(&registers, 0, frames, capacity);
}

/* Asking for its frame's address gives this function a frame record, whatever the flags. */
__attribute__((noinline)) size_t rt_unwind_self(const void *leaf, __u64 *frames, size_t capacity)
{
	struct rt_registers registers = { .fp = (uintptr_t)__builtin_frame_address(0) };

#if RT_AARCH64
	__asm__ volatile("adr %0, . + 4; mov %1, sp" : "=r"(registers.pc), "=r"(registers.sp));
#else
	__asm__ volatile("mov %%rbx, %2; lea 0(%%rip), %0; mov %%rsp, %1"
			 : "=r"(registers.pc), "=r"(registers.sp), "=r"(registers.extra));
#endif
	return walk(&registers, (uintptr_t)(leaf ?: __builtin_return_address(0)), frames, capacity);
}
