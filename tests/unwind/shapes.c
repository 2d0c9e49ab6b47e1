// SPDX-License-Identifier: MIT
#include "tests/unwind/shapes.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define keep(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

/* glibc's own, which sanitizers do not replace. */
pid_t __vfork(void) __attribute__((returns_twice));

static volatile size_t variable_size = 100;
static then_fn *pending;
static jmp_buf way_out;

static int compare(const void *a, const void *b)
{
	pending();
	return (a > b) - (a < b);
}

void through_qsort(then_fn *then)
{
	int pair[2] = { 0 };

	pending = then;
	qsort(pair, 2, sizeof(*pair), compare);
}

void with_large_frame(then_fn *then)
{
	char frame[3 << 20];

	keep(frame);
	then();
}

void with_alloca(then_fn *then)
{
	char frame[variable_size];

	keep(frame);
	then();
}

/* With both, GCC keeps the caller's stack pointer in the frame. */
void with_realigned_stack(then_fn *then)
{
	char aligned[64] __attribute__((aligned(64))), frame[variable_size];

	keep(aligned);
	keep(frame);
	then();
}

void after_vfork(then_fn *then)
{
	if (!__vfork())
		_exit(0);
	wait(NULL);
	then();
}

void after_vdso(then_fn *then)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	then();
}

static __attribute__((noinline, noreturn)) void never_return(then_fn *then)
{
	then();
	longjmp(way_out, 1);
}

/* Its return address lies past its end. */
static __attribute__((noinline)) void call_last(then_fn *then)
{
	never_return(then);
}

void before_no_return(then_fn *then)
{
	if (!setjmp(way_out))
		call_last(then);
}

static void handle(int number)
{
	keep(number);
	pending();
}

void in_handler(then_fn *then)
{
	static char alternate[256 << 10];

	pending = then;
	sigaltstack(&(stack_t){ .ss_sp = alternate, .ss_size = sizeof(alternate) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handle, .sa_flags = SA_ONSTACK },
		  NULL);
	raise(SIGUSR1);
}

static void *run(void *then)
{
	((then_fn *)then)();
	return NULL;
}

void in_thread(then_fn *then)
{
	pthread_t thread;

	pthread_create(&thread, NULL, run, then);
	pthread_join(thread, NULL);
}

__attribute__((noinline)) void descend(long levels, then_fn *then)
{
	if (levels > 1)
		descend(levels - 1, then);
	else
		then();
}

/* clang-format off */
#define FUNCTION(name) ".text; .globl " #name "; .p2align 4; " #name ":\n"
#ifdef __x86_64__
__asm__(FUNCTION(with_frame_pointer_only)
	"push %rbp; mov %rsp, %rbp; sub $48, %rsp; call *%rdi; leave; ret\n"
	FUNCTION(with_false_frame_pointer)
	"push %rbp; mov %rsi, %rbp; call *%rdi; pop %rbp; ret\n"
	FUNCTION(with_false_cfi)
	".cfi_startproc; .cfi_def_cfa %rbp, 16; .cfi_offset %rbp, -16\n"
	"push %rbp; mov %rsi, %rbp; call *%rdi; pop %rbp; ret; .cfi_endproc");
#else
__asm__(FUNCTION(with_frame_pointer_only)
	"stp x29, x30, [sp, -64]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 64; ret\n"
	FUNCTION(with_false_frame_pointer)
	"stp x29, x30, [sp, -16]!; mov x29, x1; blr x0; ldp x29, x30, [sp], 16; ret\n"
	FUNCTION(with_false_cfi)
	".cfi_startproc; .cfi_def_cfa x29, 16; .cfi_offset x29, -16; .cfi_offset x30, -8\n"
	"stp x29, x30, [sp, -16]!; mov x29, x1; blr x0; ldp x29, x30, [sp], 16; ret; .cfi_endproc");
#endif
/* clang-format on */
