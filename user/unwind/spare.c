// SPDX-License-Identifier: MIT
/* The pool grows to the most loans that were out at once. Only the pages in use take memory. */
#include "user/unwind/spare.h"

#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SPARES_IN_A_CHUNK 4

struct rt_spare {
	const struct rt_loan *loan; /* NULL while it is free */
	char memory[RT_SPARE_SIZE] __attribute__((aligned(64)));
};

struct chunk {
	struct rt_spare spares[SPARES_IN_A_CHUNK];
	struct chunk *next;
};

static struct chunk first;
/* Threads that meet at one spare part, and then keep to their own cache lines. */
static __thread struct rt_spare *usual __attribute__((tls_model("initial-exec")));

/* An earlier loan at the same address is over: a signal handler has left it by longjmp(). */
static bool claim(struct rt_spare *spare, const struct rt_loan *loan)
{
	const struct rt_loan *holder = NULL;

	return __atomic_compare_exchange_n(&spare->loan, &holder, loan, false, __ATOMIC_ACQUIRE,
					   __ATOMIC_RELAXED) ||
	       holder == loan;
}

static struct chunk *chunk_after(struct chunk *chunk)
{
	struct chunk *next = __atomic_load_n(&chunk->next, __ATOMIC_ACQUIRE), *added;
	int saved_errno = errno;

	if (next)
		return next;
	added = mmap(NULL, sizeof(*added), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		     0);
	if (added != MAP_FAILED && !__sync_bool_compare_and_swap(&chunk->next, NULL, added))
		munmap(added, sizeof(*added));
	errno = saved_errno;
	return __atomic_load_n(&chunk->next, __ATOMIC_ACQUIRE);
}

static __attribute__((noinline)) struct rt_spare *search(const struct rt_loan *loan)
{
	for (struct chunk *chunk = &first; chunk; chunk = chunk_after(chunk))
		for (size_t i = 0; i < SPARES_IN_A_CHUNK; i++)
			if (claim(&chunk->spares[i], loan))
				return usual = &chunk->spares[i];
	return NULL;
}

void *rt_spare_take(struct rt_loan *loan)
{
	struct rt_spare *spare = usual;

	loan->spare = spare && claim(spare, loan) ? spare : search(loan);
	return loan->spare ? loan->spare->memory : NULL;
}

void rt_spare_give(const struct rt_loan *loan)
{
	if (loan->spare)
		__atomic_store_n(&loan->spare->loan, NULL, __ATOMIC_RELEASE);
}

/* Its frame record stays on the old stack, and leads a debugger back there. */
__attribute__((visibility("hidden"))) void rt_switch_stack(void *argument, void (*function)(void *),
							   void *top);

__asm__(".pushsection .text\n"
	".balign 16\n"
	".globl rt_switch_stack\n"
	".hidden rt_switch_stack\n"
	".type rt_switch_stack, %function\n"
	"rt_switch_stack:\n"
	".cfi_startproc\n"
#ifdef __aarch64__
	"stp x29, x30, [sp, -16]!\n"
	".cfi_def_cfa_offset 16; .cfi_offset x29, -16; .cfi_offset x30, -8\n"
	"mov x29, sp\n"
	".cfi_def_cfa_register x29\n"
	"mov sp, x2\n"
	"blr x1\n"
	"mov sp, x29\n"
	"ldp x29, x30, [sp], 16\n"
	".cfi_def_cfa sp, 0; .cfi_restore x29; .cfi_restore x30\n"
#else
	"push %rbp\n"
	".cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
	"mov %rsp, %rbp\n"
	".cfi_def_cfa_register %rbp\n"
	"mov %rdx, %rsp\n"
	"call *%rsi\n"
	"leave\n"
	".cfi_def_cfa %rsp, 8; .cfi_restore %rbp\n"
#endif
	"ret\n"
	".cfi_endproc\n"
	".size rt_switch_stack, . - rt_switch_stack\n"
	".popsection");

/*
 * No handler may run meanwhile. The kernel would start one at the top of the alternate stack, over
 * the handler that called us, and a garbage collector's would scan from our stack to the thread's.
 * pthread_sigmask() would leave glibc's own signals open.
 */
bool rt_call_on_spare_stack(void (*function)(void *), void *argument)
{
	uint64_t all = UINT64_MAX, before = 0;
	struct rt_loan loan;
	char *stack;

	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof(all));
	stack = rt_spare_take(&loan);
	if (stack)
		rt_switch_stack(argument, function, stack + RT_SPARE_SIZE);
	rt_spare_give(&loan);
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof(before));
	return stack;
}
