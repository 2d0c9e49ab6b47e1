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
