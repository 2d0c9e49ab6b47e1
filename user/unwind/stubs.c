// SPDX-License-Identifier: MIT
#include "user/unwind/stubs.h"

#include <string.h>

#include "bpf/rule.h"

size_t rt_loader_entry_size(const uint8_t *code, size_t size)
{
	static const uint8_t first[] = { 0x48, 0x89, 0xe7, 0xe8 }; /* mov %rsp, %rdi; call */
	static const uint8_t last[] = { 0x41, 0xff, 0xe4 };	   /* jmp *%r12 */

	if (RT_AARCH64 || size < sizeof(first) || memcmp(code, first, sizeof(first)) != 0)
		return 0;
	for (size_t end = sizeof(first) + sizeof(last); end <= size; end++) {
		if (!memcmp(code + end - sizeof(last), last, sizeof(last)))
			return end;
	}
	return 0;
}

uint32_t rt_plt_rule(const uint8_t *entry)
{
	const uint8_t push = 0x68, endbr = 0xf3;

	/* x86-64's entries push five bytes after a jump or an endbr64; mold's push nothing. */
	if (!RT_AARCH64 && entry[0] == 0xff && entry[6] == push)
		return RT_RULE(RT_KIND_PLT, 0, 0, 11);
	if (!RT_AARCH64 && entry[0] == endbr && entry[4] == push)
		return RT_RULE(RT_KIND_PLT, 0, 0, 9);
	return RT_RULE_ENTRY;
}

#if RT_AARCH64

#define MOV_X8_SIGRETURN 0xd2801168
#define SVC 0xd4000001
#define BR_X17 0xd61f0220

/* 0, which is no instruction, outside the code. */
static uint32_t instruction(const uint8_t *code, size_t size, size_t offset)
{
	uint32_t word = 0;

	if (offset < size && size - offset >= sizeof(word))
		memcpy(&word, code + offset, sizeof(word));
	return word;
}

uint32_t rt_stub_rule(const uint8_t *code, size_t size, size_t offset, bool exact)
{
	size_t start = offset - (instruction(code, size, offset) == SVC ? 4 : 0);

	if (instruction(code, size, start) == MOV_X8_SIGRETURN &&
	    instruction(code, size, start + 4) == SVC)
		return RT_RULE_SIGNAL;
	/* A PLT entry loads x16 and x17, and then jumps. */
	for (size_t ahead = 0; exact && ahead < 16; ahead += 4) {
		uint32_t word = instruction(code, size, offset + ahead);

		if (word == BR_X17)
			return RT_RULE_ENTRY;
		exact = (word & 30) == 16;
	}
	return RT_RULE_NONE;
}

#else

uint32_t rt_stub_rule(const uint8_t *code, size_t size, size_t offset, bool exact)
{
	/* jmp *slot(%rip), as in a PLT entry. */
	bool jumps = exact && offset + 1 < size && code[offset] == 0xff && code[offset + 1] == 0x25;

	return jumps ? RT_RULE_ENTRY : RT_RULE_NONE;
}

#endif
