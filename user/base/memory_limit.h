/* SPDX-License-Identifier: MIT */
/* How much memory this process may use. Nothing here allocates. */
#pragma once

#include <stdint.h>

/* In bytes: the machine's, or the lowest limit of our cgroup and those above it, if less. */
uint64_t rt_memory_limit(void);
/* `ulimit -v` */
uint64_t rt_address_space_limit(void);
