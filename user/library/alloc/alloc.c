// SPDX-License-Identifier: MIT
#include "user/library/alloc/alloc.h"

#include <string.h>

#include "ring/clock.h"
#include "user/protocol/records/schema.h"

#define MAX_TEXT 4096

typeof(rt_hook_write) rt_hook_write;
struct rt_pace rt_alloc_pace;
struct rt_blocks rt_alloc_blocks;
__thread struct rt_countdown rt_alloc_countdown __attribute__((tls_model("initial-exec")));

/* The payload of a Free, and the start of an Alloc's. */
struct __attribute__((packed)) identity {
	const void *address;
	uint32_t block;
};

struct ringtrace_declaration rt_hook_declaration(enum rt_origin origin, enum rt_hook hook)
{
	static const struct ringtrace_provider allocations = { sizeof(allocations),
							       RT_PROVIDER_ALLOCATIONS },
					       exceptions = { sizeof(exceptions),
							      RT_PROVIDER_EXCEPTIONS };
	static const struct ringtrace_field alloc[] = { { "address", RINGTRACE_TYPE_U64 },
							{ "block", RINGTRACE_TYPE_U32 },
							{ "size", RINGTRACE_TYPE_U64 },
							{ "weight", RINGTRACE_TYPE_U64 },
							{ "type", RINGTRACE_TYPE_STR },
							{ 0 } },
					    freed[] = { { "address", RINGTRACE_TYPE_U64 },
							{ "block", RINGTRACE_TYPE_U32 },
							{ 0 } },
					    none[] = { { 0 } },
					    cxx[] = { { "type", RT_TYPE_MANGLED }, { 0 } },
					    own[] = { { "type", RINGTRACE_TYPE_STR },
						      { "message", RINGTRACE_TYPE_STR },
						      { 0 } };
	static const char *const names[] = {
		"Begin", "Alloc", "Free", "Throw", "Rethrow", "Catch"
	};
	const struct ringtrace_field *fields[] = { none, alloc, freed };
	bool heap = hook < RT_THROW;

	return (struct ringtrace_declaration){
		.size = sizeof(struct ringtrace_declaration),
		.provider = heap ? &allocations : &exceptions,
		.name = names[hook],
		.id = 10 * origin + hook,
		.level = RINGTRACE_INFO | (rt_hook_has_stack(hook) ? RINGTRACE_STACK : 0),
		.keywords = origin,
		.fields = heap			    ? fields[hook]
			  : origin == RT_INTERPOSED ? cxx
						    : own,
	};
}

void rt_hook_text(struct iovec pieces[2], const char *text)
{
	pieces[0] = (struct iovec){ (char *)(text ?: ""), text ? strnlen(text, MAX_TEXT) : 0 };
	pieces[1] = (struct iovec){ "", 1 };
}

void rt_alloc_sample(const void *block, size_t size, const char *type, const void *caller)
{
	struct identity identity = { .address = block };
	/* The depth tells the callers of a wrapper apart, and is the same in threads of one kind.
	 */
	uint64_t depth = (uintptr_t)&rt_alloc_countdown - (uintptr_t)__builtin_frame_address(0);
	uint64_t sizes[] = { size, rt_pace_weigh(&rt_alloc_pace, &rt_alloc_countdown, size,
						 (uintptr_t)caller ^ depth << 32, rt_now()) };
	struct iovec pieces[4] = { { &identity, sizeof(identity) }, { sizes, sizeof(sizes) } };

	if (!sizes[1] || !block)
		return;
	identity.block = rt_blocks_add(&rt_alloc_blocks, block);
	rt_hook_text(pieces + 2, type);
	rt_hook_write(RT_ALLOC, pieces, 4, caller);
}

void rt_alloc_release(const void *block, uint32_t number)
{
	struct identity identity = { block, number };

	rt_hook_write(RT_FREE, &(struct iovec){ &identity, sizeof(identity) }, 1, NULL);
	rt_blocks_release(&rt_alloc_blocks, number);
}

void rt_alloc_freed(const void *block)
{
	uint32_t number = rt_blocks_take(&rt_alloc_blocks, block);

	if (number)
		rt_alloc_release(block, number);
}

void rt_alloc_forked(void)
{
	rt_atomic_store(&rt_alloc_pace.asked, 0, RELAXED);
	rt_blocks_clear(&rt_alloc_blocks);
	rt_alloc_countdown = (struct rt_countdown){ 0 };
}
