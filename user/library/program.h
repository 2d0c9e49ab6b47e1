/* SPDX-License-Identifier: MIT */
/*
 * What a session gets from the program besides its events: callbacks' state, counters, generated
 * code, heap reports and reported allocations. This opens and closes all five, in order.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* These two are for the control lock. Open after the slot's events are on; @providers is kept. */
void rt_program_open(unsigned slot, const char *providers, uint64_t session);
/* Call it at each wake-up of the supervisor, and once a second, until it is true. */
bool rt_program_close(unsigned slot);

/* In the child of a fork, after rt_helpers_forked() and before its slots are opened again. */
void rt_program_forked(void);

/* These two wait, so hold no lock. For our threads to go, once the sessions have: */
void rt_program_join(void);
/* At exit, after the destructors, for the last counts and changes of code. */
void rt_program_finish(void);
