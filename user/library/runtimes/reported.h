/* SPDX-License-Identifier: MIT */
/* The sessions that take what a program reports by the calls of ringtrace_alloc.h. */
#pragma once

/* Under the events' lock. Open the slot's writer first, and close it afterwards. */
void rt_reported_open(unsigned slot, const char *providers);
void rt_reported_close(unsigned slot);
