/* SPDX-License-Identifier: MIT */
/* The objects that the dynamic linker has loaded, and their rules. Async-signal-safe. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

#include "user/unwind/readable.h"

#define RT_PERMANENT 0 /* the identity of an object that is never unloaded */
#define RT_NAMELESS 1  /* of one that cannot be told from the next at its address */

struct rt_object {
	uint64_t start, size;
	uint64_t identity;
	uint64_t build_id; /* its first bytes; 0 if it has none or is permanent */
	const char *name;
	uint64_t bias, index; /* .eh_frame_hdr's address, or 0 */
	const Elf64_Ehdr *header;
	const Elf64_Phdr *segments;
	size_t segment_count;
};

/* False, and @object is unchanged, if @address is in none. */
bool rt_object_find(struct rt_object *object, uint64_t address);
/* The one that holds @address and has all of @flags, or NULL. */
const Elf64_Phdr *rt_object_segment(const struct rt_object *object, uint64_t address,
				    unsigned flags);
/* The bounds that the CFI gives the function at @address, or zeros. */
struct rt_range rt_object_function(const struct rt_object *object, uint64_t address);
/* Runs the CFI for one address. */
uint32_t rt_object_rule(const struct rt_object *object, uint64_t address);
