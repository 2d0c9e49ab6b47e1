// SPDX-License-Identifier: MIT
#include "user/unwind/self.h"

#include "bpf/python_layout.h"
#include "bpf/unwind.h"
#include "user/unwind/instructions.h"
#include "user/unwind/loaded.h"
#include "user/unwind/own_python.h"
#include "user/unwind/readable.h"
#include "user/unwind/spare.h"

#define likely(condition) __builtin_expect(!!(condition), 1)

#define SETS 2048
#define WAYS 4
#define MAX_OWN_FRAMES 16 /* between rt_unwind_self() and its leaf, without tail calls too */

/*
 * Each word is a rule under 32 bits of its address's hash, and stands alone: threads and signal
 * handlers that race here can only lose one.
 */
static uint64_t cache[SETS][WAYS] __attribute__((aligned(8 * WAYS)));

struct memory {
	struct rt_range stack;
	bool probes;   /* for what lies outside @stack */
	uint64_t page; /* the last that it found readable */
};

/* Each step waits for its set, so the address picks that directly. */
static uint64_t *set_of(uint64_t address)
{
	return cache[(address >> (RT_AARCH64 ? 2 : 0)) % SETS];
}

static uint32_t tag_of(uint64_t address, uint64_t identity)
{
	return (address ^ identity) * 0x9e3779b97f4a7c15 >> 32;
}

RT_STEP_INLINE bool recall(uint64_t address, uint64_t identity, uint32_t *rule)
{
	const uint64_t *set = set_of(address);

	for (size_t way = 0; way < WAYS; way++) {
		uint64_t word = __atomic_load_n(&set[way], __ATOMIC_RELAXED);

		*rule = word;
		if (likely(word >> 32 == tag_of(address, identity)))
			return true;
	}
	return false;
}

static void remember(uint64_t address, uint64_t identity, uint32_t rule)
{
	uint64_t *set = set_of(address), word = (uint64_t)tag_of(address, identity) << 32 | rule;

	for (size_t way = 0; way < WAYS && word; way++)
		word = __atomic_exchange_n(&set[way], word, __ATOMIC_RELAXED);
}

struct cfi_search {
	const struct rt_object *object;
	uint64_t address;
	uint32_t rule;
};

static void run_cfi(void *context)
{
	struct cfi_search *search = context;

	search->rule = rt_object_rule(search->object, search->address);
	if (search->object->identity != RT_NAMELESS)
		remember(search->address, search->object->identity, search->rule);
}

/* For code that may be unloaded, or is met for the first time. @object is the last one found. */
static __attribute__((noinline)) uint32_t find_rule(struct rt_object *object, uint64_t address)
{
	struct cfi_search search = { object, address, RT_RULE_NONE };
	uint32_t rule;

	if (address - object->start >= object->size && !rt_object_find(object, address))
		return RT_RULE_NONE;
	if (object->identity != RT_NAMELESS && recall(address, object->identity, &rule))
		return rule;
	rt_call_on_spare_stack(run_cfi, &search);
	return search.rule;
}

/* A wrong rule may lead into a red zone. */
static __attribute__((no_sanitize("address"))) uint64_t peek(uint64_t address)
{
	return *(const volatile uint64_t *)address; // NOLINT(clang-analyzer-core.NullDereference)
}

RT_STEP_INLINE bool rt_unwind_read(void *context, __u64 address, __u64 *word)
{
	struct memory *memory = context;

	if (address % 8)
		return false;
	if (!likely(address - memory->stack.start < memory->stack.size)) {
		if (!memory->probes ||
		    (address / RT_PROBED_SIZE != memory->page && !rt_readable(address)))
			return false;
		memory->page = address / RT_PROBED_SIZE;
	}
	*word = peek(address);
	return true;
}

/* What follows a return address may be another function, so only a signal's stub counts there. */
static __attribute__((noinline)) uint32_t rule_without_cfi(uint64_t pc, bool exact)
{
	uint64_t page = pc & -(uint64_t)RT_PROBED_SIZE;

	if (rt_is_python_trampoline(pc))
		return RT_RULE_PYTHON_TRAMPOLINE;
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

	if (!likely(recall(address, RT_PERMANENT, &rule)))
		rule = find_rule(object, address);
	return likely(rule != RT_RULE_NONE) ? rule
					    : rule_without_cfi(registers->pc, registers->exact);
}

#if RT_AARCH64

RT_STEP_INLINE bool step_plainly(struct rt_registers *registers, uint32_t rule,
				 struct rt_range stack)
{
	return rt_step_frame(registers, rule, &(struct memory){ .stack = stack }) == RT_STEP_CALLER;
}

#else

RT_STEP_INLINE void restore(__u64 *value, uint32_t slot, uint64_t cfa, uint64_t sp)
{
	if (slot == RT_SLOT_SAME)
		return;
	if (slot == RT_SLOT_LOST)
		*value = 0;
	else if (likely(cfa - 8ULL * slot >= sp))
		*value = peek(cfa - 8ULL * slot);
}

/*
 * As rt_step_frame(), in half the instructions: all that it reads lies between sp and the CFA, so
 * one check of that does for every word.
 */
RT_STEP_INLINE bool step_plainly(struct rt_registers *registers, uint32_t rule,
				 struct rt_range stack)
{
	uint64_t sp = registers->sp, pc;
	uint64_t cfa =
		(RT_RULE_KIND(rule) == RT_KIND_SP ? sp : registers->fp) + 8 * RT_RULE_SIZE(rule);

	if (!likely(cfa % 8 == 0 && cfa > sp && cfa <= stack.start + stack.size))
		return false;
	pc = peek(cfa - 8);
	if (!likely(pc >= RT_LOWEST_CODE && pc < RT_ADDRESS_LIMIT))
		return false;
	restore(&registers->fp, RT_RULE_FP_SLOT(rule), cfa, sp);
	restore(&registers->extra, RT_RULE_EXTRA_SLOT(rule), cfa, sp);
	registers->pc = pc;
	registers->sp = cfa;
	return true;
}

#endif

/*
 * Adds callers while they are plain, have cached rules and lie on the thread's own stack. With no
 * call in it, this loop keeps everything in registers.
 */
static __attribute__((noinline)) __u64 *walk_quickly(struct rt_registers *from,
						     struct rt_range stack, uint64_t identity,
						     __u64 *next, const __u64 *end)
{
	struct rt_registers registers = { from->pc, from->sp, from->fp, from->extra,
					  .exact = false };
	uint32_t rule;

	if (registers.sp % 8 || registers.sp < stack.start)
		return next;
	while (next < end && recall(registers.pc - 1, identity, &rule) &&
	       (RT_RULE_KIND(rule) == RT_KIND_SP || RT_RULE_KIND(rule) == RT_KIND_FP) &&
	       step_plainly(&registers, rule, stack))
		*next++ = registers.pc - 1;
	from->pc = registers.pc;
	from->sp = registers.sp;
	from->fp = registers.fp;
	from->extra = registers.extra;
	return next;
}

/* Leaves out the frames before the one that returns to @leaf, if that is not 0. */
static size_t walk(struct rt_registers *registers, struct rt_range stack, uint64_t leaf,
		   __u64 *frames, size_t capacity)
{
	struct memory memory = { stack, true, UINT64_MAX };
	__u64 *next = frames, *end = frames + capacity - 1;
	struct rt_object object = { 0 };
	enum rt_step step;
	size_t own = 0;
	uint32_t rule;

	do {
		if (!leaf || registers->pc == leaf) {
			bool in_object = registers->pc - object.start < object.size;

			leaf = 0;
			*next++ = rt_unwind_address(registers);
			if (!registers->exact && !registers->chained)
				next = walk_quickly(registers, memory.stack,
						    in_object ? object.identity : RT_PERMANENT,
						    next, end);
		}
		rule = rule_of(registers, &object);
		step = rt_unwind_step(registers, rule, &memory);
	} while (step == RT_STEP_CALLER && (leaf ? ++own < MAX_OWN_FRAMES : next < end));
	if (leaf)
		*next++ = leaf - 1;
	else if (step == RT_STEP_END)
		return next - frames;
	else if (step != RT_STEP_CALLER && next > frames + 1)
		next -= rt_unwind_doubtful(registers, rule);
	*next++ = step == RT_STEP_CALLER && !leaf ? RT_FRAME_TRUNCATED : RT_FRAME_BROKEN;
	return next - frames;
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

	return walk(&registers, rt_own_stack(registers.sp), 0, frames, capacity);
}

struct own_walk {
	struct rt_registers *registers;
	struct rt_range stack;
	uint64_t leaf;
	__u64 *frames;
	size_t count; /* the capacity, and then the result */
};

static void walk_own(void *context)
{
	struct own_walk *own = context;

	own->count = walk(own->registers, own->stack, own->leaf, own->frames, own->count);
}

/* Asking for its frame's address gives this function a frame record, whatever the flags. */
__attribute__((noinline)) size_t rt_unwind_self(const void *leaf, __u64 *frames, size_t capacity)
{
	struct rt_registers registers = { .fp = (uintptr_t)__builtin_frame_address(0) };
	uint64_t from = (uintptr_t)(leaf ?: __builtin_return_address(0));
	struct rt_range stack;

#if RT_AARCH64
	__asm__ volatile("adr %0, . + 4; mov %1, sp" : "=r"(registers.pc), "=r"(registers.sp));
#else
	__asm__ volatile("mov %%rbx, %2; lea 0(%%rip), %0; mov %%rsp, %1"
			 : "=r"(registers.pc), "=r"(registers.sp), "=r"(registers.extra));
#endif
	stack = rt_own_stack(registers.sp);
	/* A switch costs two system calls. On any stack but the thread's own, a walk makes some
	 * anyway. */
	if (!likely(registers.sp - stack.start < stack.size)) {
		struct own_walk own = { &registers, stack, from, frames, capacity };

		if (rt_call_on_spare_stack(walk_own, &own))
			return own.count;
	}
	return walk(&registers, stack, from, frames, capacity);
}
