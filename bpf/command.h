/* SPDX-License-Identifier: MIT */
/* A command line, taken at the exec: that of a short-lived process is gone from /proc too soon. */
#pragma once

#include <linux/types.h>

#define RT_COMMAND_SIZE 4096

/* Followed by the arguments, each ending in a NUL, cut at RT_COMMAND_SIZE. */
struct rt_command {
	__u64 time; /* as a sample's */
	__u64 pid;
};
