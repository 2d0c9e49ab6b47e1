/* SPDX-License-Identifier: MIT */
/* Which calls of a process fail. sweep.py writes the plan to the file that FAULT_PLAN names. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum kind {
	ALLOCATE,
	MAP,
	OPEN,
	WRITE,
	SEND,
	THREAD,
	KINDS
};

/* Shared with the test, and with forked children. */
struct plan {
	char program[16]; /* others are left alone */
	int64_t kind, nth;
	int64_t lasting;   /* all after the nth fail too */
	int64_t linger_ms; /* at its end, for threads to go; with 0 no stock is taken */

	int64_t calls[KINDS], faults;
	int64_t mapped, rings, descriptors, threads; /* at its end */
	char where[2048]; /* the first fault's frames, as FILE+OFFSET lines */
};

/* Of this process. */
extern int64_t mapped_pages, open_rings;

/* While above 0, nothing fails on this thread. */
extern __thread int spared __attribute__((tls_model("initial-exec")));

/* Counts a call. If it is to fail, sets errno to @err. */
bool fails(enum kind kind, int err);

bool is_in_loader(const void *code);
