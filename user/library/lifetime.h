/* SPDX-License-Identifier: MIT */
/* What becomes of the sessions when the program forks or exits, or this code is unloaded. */
#pragma once

#include <stdbool.h>

extern unsigned rt_lifetime_forks; /* how many lie between the first process and this one */

/* Before the first session, and not under the control lock. */
void rt_lifetime_watch(void);
/* Whether this is the child of a bare clone(), in which the sessions are still the parent's. */
bool rt_lifetime_is_foreign(void);
