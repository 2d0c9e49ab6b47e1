/* SPDX-License-Identifier: MIT */
/* The library's threads among a program's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

bool rt_is_our_thread(pid_t pid, pid_t tid);
/* The CPU time of those in this process. */
int64_t rt_our_threads_time(void);
