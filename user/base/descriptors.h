/* SPDX-License-Identifier: MIT */
/*
 * Gives the calling thread a descriptor table of its own. The program can then neither close nor
 * inherit what the thread opens, and none of its own files is kept open. False if that is refused.
 */
#pragma once

#include <stdbool.h>

/* By close_range(). @keep is the one descriptor that stays, or -1. */
bool rt_descriptors_detach(int keep);
/* By unshare(), which is slower and needs /proc. After a failure the thread must end. */
bool rt_descriptors_detach_slowly(void);
