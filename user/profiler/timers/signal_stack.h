/* SPDX-License-Identifier: MIT */
/*
 * An alternate stack for each thread that gets our signal: the kernel's signal frame alone takes
 * 1 to 11 KB, which a coroutine's stack may not have. A program's own alternate stack stays.
 */
#pragma once

#include <signal.h>

/* Gives the calling thread one, unless it has. */
void rt_signal_stack_install(void);
/* Likewise from a handler, whose return sets the stack that @context names. */
void rt_signal_stack_install_on_return(ucontext_t *context);
/* In place of the program's sigaltstack(). It hides ours, and puts it back when theirs goes. */
int rt_sigaltstack(const stack_t *wanted, stack_t *old);
