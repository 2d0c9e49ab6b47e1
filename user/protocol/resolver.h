/* SPDX-License-Identifier: MIT */
/*
 * The resolver is a process that reads DWARF: libringtrace-profile.so, run as a program. So damaged
 * or huge debug information can crash, stall or swell only that. It takes offsets in an ELF file,
 * and answers with the payloads of the events of nettrace/lines.h. It never uses the network.
 */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "nettrace/lines.h"

#define RT_RESOLVER_NAME "ringtrace-lines"
#define RT_RESOLVER_FD 3 /* its connection, or a listener at which that waits */
#define RT_RESOLVER_BATCH 1024
#define RT_RESOLVER_PACKET (20 << 10)
#define RT_RESOLVER_END 0

/* An ELF file or its debug file, or both. Three descriptors at most, which stay the caller's. */
struct rt_debug_files {
	uint64_t table;	  /* the key of its line table: any number that no other file has */
	int elf;	  /* places the offsets, and has or leads to the DWARF unless @debug does */
	int debug;	  /* its debug file */
	int shared;	  /* the file that dwz has moved parts into; else it is looked for */
	int root;	  /* paths are tried under it first */
	uint64_t bias;	  /* without @elf: what an address has more than its offset */
	const char *path; /* of the ELF file; its .dwp and .dwo files may lie near */
};

/* Takes an NT_LINES_FUNCTION, NT_LINES_FILE or NT_LINES_FRAME. */
typedef void rt_resolver_row_fn(void *context, enum nt_lines_event id, const uint8_t *payload,
				size_t size);

/* Set the first five and leave the rest zero. It starts when it is first asked. */
struct rt_resolver {
	const char *library; /* the path of libringtrace-profile.so */
	size_t budget;	     /* of its memory, of 20 MiB at least; or 0 for no limit */
	bool orphan;	     /* we are in someone's process, which must not get a child */
	rt_resolver_row_fn *on_row;
	void *context;

	bool running;
	int socket;
	uint64_t heard; /* when it last said anything, or was asked */
	pid_t child;	/* or 0 for an orphan */
};

/*
 * Sends up to RT_RESOLVER_BATCH offsets, and does not wait. Ask again only when the answer has
 * ended. Functions and files that it has not given before get the ids from @first_id on.
 */
int rt_resolver_ask(struct rt_resolver *resolver, const struct rt_debug_files *files,
		    uint32_t first_id, const uint64_t *offsets, size_t count);
/*
 * Passes on the rows that come within @timeout_ms. Returns -EAGAIN while more are to come, and 0
 * once each offset has had its frame, which is empty where the DWARF says nothing. Else the answer
 * has ended early, and the process with it: -ENODATA if there is no DWARF, -ENOMEM past the budget,
 * or another error that rt_resolver_strerror() explains.
 */
int rt_resolver_poll(struct rt_resolver *resolver, int timeout_ms);
void rt_resolver_stop(struct rt_resolver *resolver);
/* What an error says about the ELF file. */
const char *rt_resolver_strerror(int err);
/*
 * The first request does this, unless it was done before. It reads the environment and takes the
 * dynamic loader's lock, which our threads in a program must not. False if there is no loader.
 */
bool rt_resolver_prepare(void);

/*
 * Between the two processes. The descriptors of @passed come with it. The answer is packets of
 * rows, each a u8 id, a u16 size and a payload. That of the last, RT_RESOLVER_END, is a u8 errno or
 * 0.
 */
struct rt_resolver_request {
	uint64_t table, bias, budget;
	uint32_t first_id;
	bool passed[4]; /* elf, debug, shared, root */
	char path[PATH_MAX];
	uint64_t offsets[RT_RESOLVER_BATCH];
};
