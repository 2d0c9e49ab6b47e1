/* SPDX-License-Identifier: MIT */
/* Whether each fast path works in this process: NULL, or why not and how to get it. */
#pragma once

const char *rt_why_no_rseq(void);
const char *rt_why_no_counter(void);
const char *rt_why_no_io_uring(void);
