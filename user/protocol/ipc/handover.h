/* SPDX-License-Identifier: MIT */
/*
 * How a program gets rings from `record`. There is one grant, which the recorder sends unasked to
 * the diagnostic socket of a program that runs already, and in answer to one that starts or forks.
 * The program keeps no descriptor, and what it has written outlives it.
 *
 * A program that gets no answer in time, or no rings, makes its own and leaves them at the
 * recorder's socket. It then has no bell to ring, so the recorder looks at those in every pass.
 */
#pragma once

#include <sys/types.h>
#include <sys/un.h>

#include "ring/set.h"

#define RT_RECORDER_VARIABLE "RINGTRACE_RECORDER"
#define RT_ADDRESS_SIZE 256
/* How long a program waits for a recorder that is not plainly stopped. */
#define RT_TIMEOUT_MS 500

/*
 * A recorder listens at a file, which other network namespaces can reach, and at an abstract name,
 * which other mount namespaces can. A program trusts a file only if its own user or root listens
 * there. Anybody can take the name once the recorder is gone, so each side also shows a secret. A
 * program that has none is served only if it is in the recorder's scope.
 */
struct rt_address {
	uint64_t name;
	uint64_t question, answer;
	uint64_t root; /* the start time of the process whose descendants are in scope, or 0 */
	uint64_t timeout_ms;
	const char *folder; /* tried after the program's own */
};

void rt_address_format(const struct rt_address *address, char text[RT_ADDRESS_SIZE]);
struct rt_address rt_address_parse(const char *text);
/* Each returns the length of @socket, or 0 if it does not fit. */
size_t rt_address_abstract(const struct rt_address *address, struct sockaddr_un *socket);
size_t rt_address_file(const struct rt_address *address, const char *folder,
		       struct sockaddr_un *socket);
/* Whether @file is named as a recorder's. */
bool rt_address_of_file(const char *file, struct rt_address *address);

enum rt_want {
	RT_WANT_EVENTS,
	RT_WANT_TIMERS, /* for libringtrace-preload.so */
	RT_WANT_HOOKS,	/* for libringtrace-hooks.so: rings for events, without the providers */
	RT_WANT_READER, /* for the program's own rings, which come along; there is no answer */
};

struct rt_handover_question {
	uint64_t secret;
	uint64_t want;
};

/* The providers follow, and the descriptors come along. */
struct rt_handover_grant {
	uint64_t secret;
	int32_t error;
	uint32_t wait_ms;
	uint64_t sample_hz;
};

/* What a grant would say, in a file beside the socket. The providers follow. */
struct rt_handover_terms {
	struct ring_shape shape;
	uint32_t wait_ms;
};

#define RT_TERMS_PATH_SIZE 128

/* Returns @path. */
const char *rt_terms_path(const struct sockaddr_un *socket, char path[RT_TERMS_PATH_SIZE]);

enum {
	RT_FD_RINGS,
	RT_FD_BELL,
	RT_FD_NOTICE,
	RT_GRANT_FDS
};

/* A page that a recorder shares with all of its programs, so that they have one ceiling. */
struct rt_bell_page {
	uint32_t bell;
	int32_t overflow_steps;
};

/* A page that only the recorder can write. */
struct rt_notice {
	uint32_t owner; /* a robust futex, which the kernel clears if the recorder dies */
	uint32_t ending;
	char address[RT_ADDRESS_SIZE]; /* where a forked child asks */
	pid_t pid; /* in the notice that a program makes for its own rings: the recorder's, or 0 */
};

/* The program's side. */
struct rt_handover {
	struct ring_set rings;
	uint32_t *bell;
	uint32_t wait_ms, sample_hz;
	char *providers; /* to be freed; NULL for timers, for which nothing is allocated */
};

int rt_handover_request(struct rt_handover *handover, const char *address, enum rt_want want);
/* Maps a grant. @handover->providers is left to the caller. */
int rt_handover_map(struct rt_handover *handover, const struct rt_handover_grant *grant,
		    const int fds[RT_GRANT_FDS]);
/* The notice goes with it. */
void rt_handover_unmap_bell(uint32_t *bell);

/*
 * Where perf events are denied, a recorder names stacks by /proc, so a brief process would get no
 * names. This waits until such a recorder has looked at ours: at its start, and before its end.
 */
void rt_handover_show_within(const struct ring_set *rings, uint32_t *bell, uint64_t timeout);
#define rt_handover_show(rings, bell) rt_handover_show_within(rings, bell, RT_SECOND)

const struct rt_notice *rt_handover_notice(const struct ring_set *rings);
/* Whether the recorder of these rings has died or is finishing. */
bool rt_handover_over(const struct ring_set *rings);
