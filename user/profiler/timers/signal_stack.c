// SPDX-License-Identifier: MIT
/*
 * Only a thread itself can give up its alternate stack, so one is never unmapped. It goes to a new
 * thread once its owner is gone.
 */
#include "user/profiler/timers/signal_stack.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ring/layout.h"

/* The program's handlers with SA_ONSTACK come here too. Only the pages in use take memory. */
#define STACK_SIZE (256 << 10)
/* What our handler needs beside the kernel's frame, before it moves to a spare stack. */
#define HANDLER_SIZE 1024
#define TRIES 4

/* Lies above its stack. */
struct signal_stack {
	struct signal_stack *next;
	pid_t owner;
} __attribute__((aligned(64)));

static struct signal_stack *stacks, *next_to_try;

static __thread struct {
	stack_t ours;
	stack_t shown; /* what the program has asked for, while ours stands in */
} thread __attribute__((tls_model("initial-exec")));

/* AddressSanitizer gives each thread a stack, and at its end unmaps whichever it then has. */
extern void address_sanitizer(void) __asm__("__asan_init") __attribute__((weak));

/* The thread that forked keeps its stack under a new id, so none can be given away. */
static void forget_all(void)
{
	stacks = next_to_try = NULL;
}

static __attribute__((constructor)) void watch_forks(void)
{
	pthread_atfork(NULL, NULL, forget_all);
}

static struct signal_stack *inherit(void)
{
	for (int i = 0; i < TRIES; i++) {
		struct signal_stack *stack =
			rt_atomic_load(&next_to_try, ACQUIRE) ?: rt_atomic_load(&stacks, ACQUIRE);
		pid_t owner;

		if (!stack)
			break;
		rt_atomic_store(&next_to_try, stack->next, RELEASE);
		owner = rt_atomic_load(&stack->owner, RELAXED);
		if (tgkill(getpid(), owner, 0) && errno == ESRCH &&
		    __sync_bool_compare_and_swap(&stack->owner, owner, gettid()))
			return stack;
	}
	return NULL;
}

static struct signal_stack *create(void)
{
	size_t guard = getpagesize();
	char *start = mmap(NULL, guard + STACK_SIZE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
	struct signal_stack *stack;

	if (start == MAP_FAILED)
		return NULL;
	mprotect(start, guard, PROT_NONE);
	stack = (struct signal_stack *)(start + guard + STACK_SIZE) - 1;
	stack->owner = gettid();
	do
		stack->next = rt_atomic_load(&stacks, ACQUIRE);
	while (!__sync_bool_compare_and_swap(&stacks, stack->next, stack));
	return stack;
}

static bool get_ours(void)
{
	struct signal_stack *stack = thread.ours.ss_sp || address_sanitizer ? NULL : inherit() ?: create();
	size_t size = STACK_SIZE - sizeof(*stack);

	if (stack) {
		thread.ours = (stack_t){ .ss_sp = (char *)stack - size, .ss_size = size };
		thread.shown = (stack_t){ .ss_flags = SS_DISABLE };
	}
	return thread.ours.ss_sp;
}

static bool is_usable(const stack_t *stack)
{
	return !(stack->ss_flags & SS_DISABLE) &&
	       stack->ss_size >= (size_t)sysconf(_SC_MINSIGSTKSZ) + HANDLER_SIZE;
}

int rt_sigaltstack(const stack_t *wanted, stack_t *old)
{
	bool stands_in = wanted && thread.ours.ss_sp && !is_usable(wanted);
	stack_t before;

	if (syscall(SYS_sigaltstack, stands_in ? &thread.ours : wanted, &before))
		return -1;
	if (before.ss_sp && before.ss_sp == thread.ours.ss_sp)
		before = thread.shown;
	if (stands_in)
		thread.shown = wanted->ss_flags & SS_DISABLE ? (stack_t){ .ss_flags = SS_DISABLE }
							     : *wanted;
	if (old)
		*old = before;
	return 0;
}

void rt_signal_stack_install(void)
{
	stack_t found;

	if (get_ours() && !rt_sigaltstack(NULL, &found) && !is_usable(&found))
		rt_sigaltstack(&found, NULL);
}

void rt_signal_stack_install_on_return(ucontext_t *context)
{
	if (!context->uc_stack.ss_size && get_ours())
		context->uc_stack = thread.ours;
}
