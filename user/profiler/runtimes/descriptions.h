/* SPDX-License-Identifier: MIT */
/* The interpreted functions that samplers have described, within a budget. */
#pragma once

#include "bpf/interpreted.h"
#include "user/base/map.h"

struct rt_heard_function {
	uint32_t description; /* its index */
	uint32_t epoch;	      /* in which it was last described */
};

/* A zeroed one is empty. */
struct rt_descriptions {
	rt_map(struct rt_heard_function) heard; /* by pid and address */
	struct rt_dict contents; /* without addresses, so that processes share them */
};

/* Takes the @size bytes of a struct rt_description, which may be anything, and still change. */
void rt_descriptions_take(struct rt_descriptions *store, uint32_t pid, const void *bytes,
			  size_t size);
/* That of the function which holds @address, or NULL. It holds until the next is taken. */
const struct rt_description *rt_descriptions_find(const struct rt_descriptions *store, uint32_t pid,
						  uint64_t address);
void rt_descriptions_free(struct rt_descriptions *store);
