/* SPDX-License-Identifier: MIT */
/* A tie joins a provider's callback to a session that names it, and holds what is yet to say. */
#pragma once

#include "user/protocol/options/providers.h"

#define RT_NO_SLOT RINGTRACE_MAX_SESSIONS

struct rt_tie {
	struct rt_tie *next;
	unsigned slot;	  /* RT_NO_SLOT once the session has ended */
	unsigned pending; /* a bit for each enum ringtrace_command; they are heard in that order */
	bool calling, closing;
	struct rt_interest interest;
	struct ringtrace_request request;
	struct ringtrace_argument arguments[];
};

/* Of a request whose callback is running. */
static inline const struct rt_tie *rt_tie_of(const struct ringtrace_request *request)
{
	return (const void *)((const char *)request->arguments -
			      offsetof(struct rt_tie, arguments));
}

/* NULL if @providers does not name @provider, or if memory ran out, which is logged. */
struct rt_tie *rt_tie_new(const char *provider, const char *providers, unsigned slot,
			  uint64_t session);
void rt_tie_free(struct rt_tie *tie);

/* False if the tie is closing, and takes no more. */
bool rt_tie_ask(struct rt_tie *tie, enum ringtrace_command command);
void rt_tie_close(struct rt_tie *tie);
/* The session waits no longer. Returns whether the callback is still owed a DISABLE. */
bool rt_tie_abandon(struct rt_tie *tie);
/* Removes the first pending request. */
struct ringtrace_request rt_tie_take(struct rt_tie *tie);
