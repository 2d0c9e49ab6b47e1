/* SPDX-License-Identifier: MIT */
/* What a session gets from the program besides its events: callbacks' state, and counters. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* These two are for the control lock. Open after the slot's events are on; @providers is kept. */
void rt_program_open(unsigned slot, const char *providers, uint64_t session);
/* Call it at each ring of the control bell, and once a second. The events go off when it is true.
 */
bool rt_program_close(unsigned slot);

/* For a thread without the program's descriptors, and for the keeper, who then stands in for it. */
void rt_program_not_here(void);
void rt_program_run(void);
/* In the child of a fork, before its slots are opened again. */
void rt_program_forked(void);

/* Each of the rest waits a second at most, so hold no lock. For new sessions' opening state: */
void rt_program_wait(void);
/* For our threads to go, once the sessions have. */
void rt_program_join(void);
/* As exit() begins, for the closing calls; and after the destructors, for the last counts. */
void rt_program_exit(void);
void rt_program_finish(void);
