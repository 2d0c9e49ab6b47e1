/* SPDX-License-Identifier: MIT */
/* Finds a host's addresses. A name server may take long, so a thread of its own asks. */
#pragma once

#include "user/base/address.h"

struct rt_lookup;

/* NULL if it cannot be started. */
struct rt_lookup *rt_lookup_start(const struct rt_remote *remote);
/* Once it is done, updates @remote, which keeps its addresses if none was found. */
bool rt_lookup_done(const struct rt_lookup *lookup, struct rt_remote *remote);
/* Never waits. */
void rt_lookup_release(struct rt_lookup *lookup);

/* Tried first, if it is set: glibc's resolver reads the environment, which the program may change.
 */
extern bool (*rt_lookup_elsewhere)(struct rt_remote *remote);
