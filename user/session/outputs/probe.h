/* SPDX-License-Identifier: MIT */
/* Whether each fast path works in this process: NULL, or why not and how to get it. */
#pragma once

const char *rt_why_no_rseq(void);
const char *rt_why_no_counter(void);
const char *rt_why_no_io_uring(void);

/* As rt_why_no_io_uring(), but on NULL @ring is left set up, for this thread. */
struct io_uring;
const char *rt_try_io_uring(struct io_uring *ring);
