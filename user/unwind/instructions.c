// SPDX-License-Identifier: MIT
#include "user/unwind/instructions.h"

#include "user/unwind/rule.h"

#define NOP 0xd503201f
#define MOV_X8_SIGRETURN 0xd2801168
#define SVC 0xd4000001

/* 0, which is no instruction, outside the code. A damaged pc may be in a sanitizer's memory. */
static __attribute__((no_sanitize("address"))) uint32_t fetch(const uint8_t *code, size_t size,
							      size_t offset)
{
	uint32_t word = 0;

	if (offset < size && size - offset >= sizeof(word))
		__builtin_memcpy(&word, code + offset, sizeof(word));
	return word;
}

bool rt_is_signal_stub(const uint8_t *code, size_t size, size_t offset)
{
	uint32_t word = fetch(code, size, offset);
	size_t start = word == NOP ? offset + 4 : word == SVC ? offset - 4 : offset;

	return fetch(code, size, start) == MOV_X8_SIGRETURN && fetch(code, size, start + 4) == SVC;
}

#if RT_AARCH64

#define LINK 30
#define MAX_STEPS 2048

/* Follows some way to the function's return, and notes what it does to the stack. */
struct path {
	int32_t sp;  /* from where it was at the start */
	bool called; /* and has not loaded the link register since */
	bool lost;
	struct tracked {
		bool stored, loaded; /* whichever came first */
		int32_t at;
	} fp, link;
};

static int32_t signed_field(uint32_t word, unsigned low, unsigned width)
{
	return (int32_t)(word << (32 - low - width)) >> (32 - width);
}

static void transfer(struct path *path, unsigned number, bool loads, int32_t at)
{
	struct tracked *tracked = number == LINK ? &path->link : &path->fp;

	if (number == LINK) {
		/* A call that never returns has led into the next function. */
		path->lost |= !loads && path->called;
		path->called = false;
	}
	if ((number == LINK || number == RT_DWARF_FP) && !tracked->stored && !tracked->loaded)
		*tracked = (struct tracked){ !loads, loads, at };
}

/* Loads and stores whose base is sp. */
static void access_stack(struct path *path, uint32_t word)
{
	bool pair = (word & 0x3a000000) == 0x28000000, scaled = (word & 0x3b000000) == 0x39000000;
	bool loads = word >> 22 & 1, vector = word >> 26 & 1;
	unsigned mode = pair ? word >> 23 & 3 : scaled ? 0 : word >> 10 & 3; /* 1: post; 3: pre */
	int32_t offset =
		pair	 ? signed_field(word, 15, 7) * (4 << (vector ? word >> 30 : word >> 31))
		: scaled ? (int32_t)(word >> 10 & 0xfff) * 8
			 : signed_field(word, 12, 9);
	int32_t at = path->sp + (mode == 1 ? 0 : offset);

	if (!pair && !scaled && (word & 0x3b200000) != 0x38000000)
		return;
	if (!vector && word >> 30 == (pair ? 2 : 3)) {
		transfer(path, word & 31, loads, at);
		if (pair)
			transfer(path, word >> 10 & 31, loads, at + 8);
	}
	path->sp += mode & 1 ? offset : 0;
}

/* Returns the distance to the next instruction. */
static int32_t follow(struct path *path, uint32_t word, bool branches)
{
	int32_t amount = (word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0);

	if ((word & 0xfc000000) == 0x14000000) /* b */
		return 4 * signed_field(word, 0, 26);
	if ((word & 0xff000000) == 0x54000000 ||
	    (word & 0x7e000000) == 0x34000000) /* b.cond, cbz */
		return branches ? 4 * signed_field(word, 5, 19) : 4;
	if ((word & 0x7e000000) == 0x36000000) /* tbz */
		return branches ? 4 * signed_field(word, 5, 14) : 4;
	if ((word & 0xfc000000) == 0x94000000 || (word & 0xfffffc1f) == 0xd63f0000) /* bl, blr */
		path->called = true;
	else if ((word & 0xbf8003ff) == 0x910003ff) /* add or sub sp, sp, #amount */
		path->sp += word >> 30 & 1 ? -amount : amount;
	else if ((word & 0x0a0003e0) == 0x080003e0)
		access_stack(path, word);
	else /* any other change of sp; a jump by register; a breakpoint; data */
		path->lost |= (word & 0xbf80001f) == 0x9100001f ||
			      (word & 0xbfe0001f) == 0x8b20001f || word >> 25 == 0x6b ||
			      word >> 21 == 0x6a1 || !(word >> 16);
	path->lost |= path->sp < -(1 << 20) || path->sp > 1 << 20;
	return 4;
}

static struct rt_cfi_value value_of(const struct tracked *tracked, int32_t cfa)
{
	return (struct rt_cfi_value){ tracked->loaded ? RT_CFI_AT_CFA : RT_CFI_SAME,
				      .offset = tracked->at - cfa };
}

static uint32_t rule_at_return(const struct path *path)
{
	struct rt_cfi_state state = { {
		[RT_CFI_CFA] = { RT_CFI_REGISTER, RT_DWARF_SP, .offset = path->sp },
		[RT_CFI_RETURN] = value_of(&path->link, path->sp),
		[RT_CFI_FP] = value_of(&path->fp, path->sp),
	} };
	uint32_t rule = rt_rule_of(&state);

	return path->called || rule == RT_RULE_UNSUPPORTED ? RT_RULE_NONE : rule;
}

uint32_t rt_rule_by_instructions(const uint8_t *code, size_t size, size_t offset)
{
	const uint32_t ret = 0xd65f03c0, retaa = 0xd65f0bff, br_x17 = 0xd61f0220;
	struct path path = { 0 };

	if (rt_is_signal_stub(code, size, offset))
		return RT_RULE_SIGNAL;
	for (uint32_t step = 0; step < MAX_STEPS && !path.lost; step++) {
		uint32_t word = fetch(code, size, offset);

		if (word == ret || word == retaa || word == br_x17)
			return rule_at_return(&path);
		/* Straight on at first; then erratically, to get out of loops. */
		offset += follow(&path, word, step > 64 && step * step * 0x9e3779b9 >> 31);
	}
	return RT_RULE_NONE;
}

#else

/* glibc leaves this out of its CFI: syscall; test %rax, %rax; jl error; je child; ret */
static bool is_clone(const uint8_t *code, size_t size, size_t start)
{
	return fetch(code, size, start) == 0x8548050f &&
	       fetch(code, size, start + 6) >> 8 == 0xc30174;
}

uint32_t rt_rule_by_instructions(const uint8_t *code, size_t size, size_t offset)
{
	for (size_t into = 0; into < RT_CLONE_SIZE; into++)
		if (is_clone(code, size, offset - into))
			return RT_RULE_CLONE;
	/* jmp *slot(%rip), as in a PLT entry. */
	return (uint16_t)fetch(code, size, offset) == 0x25ff ? RT_RULE_ENTRY : RT_RULE_NONE;
}

#endif
