// SPDX-License-Identifier: MIT
/*
 * Compares our stacks with libgcc's, frame by frame: compare SCENE [ARGUMENT...]. Prints how many
 * were the same, and fails at the first that is not.
 */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>
#include <unwind.h>

#include "tests/unwind/shapes.h"
#include "user/unwind/self.h"

#define CAPACITY (RT_USER_FRAMES + 1)
#define require(condition) ((condition) ? (void)0 : fail(#condition))

struct stack {
	__u64 frames[CAPACITY];
	size_t depth;
};

static struct stack ours, theirs;
static volatile unsigned long compared;
static char **arguments;

static void fail(const char *condition)
{
	fprintf(stderr, "not so: %s\n", condition);
	for (size_t i = 0; i < ours.depth || i < theirs.depth; i++) {
		Dl_info info = { 0 };

		dladdr((void *)theirs.frames[i], &info);
		fprintf(stderr, "%16llx %16llx %s+%llx\n", i < ours.depth ? ours.frames[i] : 0,
			i < theirs.depth ? theirs.frames[i] : 0, info.dli_fname,
			theirs.frames[i] - (uintptr_t)info.dli_fbase);
	}
	_exit(1);
}

/* Keeps the frames from our leaf on. */
static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *leaf)
{
	int exact;
	uintptr_t pc = _Unwind_GetIPInfo(context, &exact);

	if (!pc || (!theirs.depth && pc != (uintptr_t)leaf))
		return _URC_NO_REASON;
	theirs.frames[theirs.depth] =
		theirs.depth == RT_USER_FRAMES ? RT_FRAME_TRUNCATED : pc - !exact;
	return ++theirs.depth < CAPACITY ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void ask_libgcc(const void *leaf)
{
	theirs.depth = 0;
	_Unwind_Backtrace(add_frame, (void *)leaf);
}

static void require_same(void)
{
	require(ours.depth == theirs.depth &&
		!memcmp(ours.frames, theirs.frames, ours.depth * sizeof(*ours.frames)));
	compared++;
}

static __attribute__((noinline)) void take(void)
{
	errno = EDOM;
	ours.depth = rt_unwind_self(__builtin_return_address(0), ours.frames, CAPACITY);
	require(errno == EDOM);
}

static __attribute__((noinline)) void check(void)
{
	ours.depth = rt_unwind_self(__builtin_return_address(0), ours.frames, CAPACITY);
	ask_libgcc(__builtin_return_address(0));
	require_same();
}

static void nothing(void)
{
}

static void call_shapes(then_fn *then)
{
	through_qsort(then);
	with_large_frame(then);
	with_alloca(then);
	with_realigned_stack(then);
	after_vdso(then);
}

static void check_under_realigned(void)
{
	with_realigned_stack(check);
}

/* Twice, as the second time the rules are cached. */
static void shapes(void)
{
	for (int round = 0; round < 2; round++) {
		call_shapes(check);
		with_alloca(check_under_realigned);
		before_no_return(check);
		in_handler(check);
		in_thread(check);
		descend(300, check);
		descend(5000, check);
		require(ours.frames[RT_USER_FRAMES] == RT_FRAME_TRUNCATED);
	}
}

static void on_interrupt(int number, siginfo_t *info, void *context)
{
	int saved_errno = errno;

	(void)number, (void)info;
	ours.depth = rt_unwind_context(context, ours.frames, CAPACITY);
	ask_libgcc((void *)ours.frames[0]);
	/* libgcc stops at code without CFI, such as aarch64's PLT. */
	if (theirs.depth > 1)
		require_same();
	else
		require(ours.frames[ours.depth - 1] > RT_FRAME_BROKEN);
	errno = saved_errno;
}

static void interrupt_with(int number)
{
	check();
	sigaction(number,
		  &(struct sigaction){ .sa_sigaction = on_interrupt,
				       .sa_flags = SA_SIGINFO | SA_RESTART },
		  NULL);
}

static void timer(void)
{
	/* Binds all calls first: on aarch64 glibc's CFI for that is wrong, and libgcc faults. */
	call_shapes(nothing);
	interrupt_with(SIGALRM);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL);
	while (compared < 300)
		call_shapes(nothing);
	signal(SIGALRM, SIG_IGN);
}

#ifdef __x86_64__
static __attribute__((noinline)) void toggle_stepping(void)
{
	__asm__ volatile("pushf; .cfi_adjust_cfa_offset 8; xorq $0x100, (%%rsp);"
			 "popf; .cfi_adjust_cfa_offset -8" ::
				 : "cc", "memory");
}

/* At every instruction: prologues, epilogues, PLT stubs, lazy binding, the vDSO and vfork. */
static void steps(void)
{
	interrupt_with(SIGTRAP);
	toggle_stepping();
	call_shapes(nothing);
	after_vfork(nothing);
	toggle_stepping();
}
#endif

/* Libraries that come to lie at one address, and whose frames differ. */
static void reload(void)
{
	void (*first)(then_fn *) = NULL;

	for (char **path = arguments; *path; path++) {
		void *library = dlopen(*path, RTLD_NOW);
		void (*call)(then_fn *) = dlsym(library, "call_in_frame");

		first = first ?: call;
		call(check);
		/* It proves nothing if it lies elsewhere. */
		compared -= call != first;
		dlclose(library);
	}
}

/* Libraries whose CFI is malformed, and which libgcc may not survive. */
static void malformed(void)
{
	for (char **path = arguments; *path; path++, compared++) {
		void *library = dlopen(*path, RTLD_NOW);
		void (*call)(then_fn *) = dlsym(library, "call_in_frame");

		call(take);
		require(ours.depth >= 1 && ours.frames[0] - (uintptr_t)call < 64);
		dlclose(library);
	}
}

static __attribute__((noinline)) void cross_frame_pointer_code(void)
{
	char frame[40];

	/* It keeps a frame record, as aarch64's code does unless it is told not to. */
	__asm__ volatile("" : : "r"(frame), "r"(__builtin_frame_address(0)) : "memory");
	with_frame_pointer_only(take);
	ask_libgcc(__builtin_return_address(0));
	require(ours.depth == theirs.depth + 2 &&
		ours.frames[0] - (uintptr_t)with_frame_pointer_only < 32 &&
		ours.frames[1] - (uintptr_t)cross_frame_pointer_code < 256);
	memmove(ours.frames, ours.frames + 2, (ours.depth -= 2) * sizeof(*ours.frames));
	require_same();
}

static void require_broken_at_leaf(void)
{
	require(ours.depth == 2 && ours.frames[1] == RT_FRAME_BROKEN);
	compared++;
}

/* On an alternate stack, so that what lies above it is known: a page that faults. */
static void follow_garbage(int number, siginfo_t *info, void *context)
{
	const stack_t *stack = &((ucontext_t *)context)->uc_stack;
	const char *faults = (char *)stack->ss_sp + stack->ss_size;
	uintptr_t to_stack[2] = { 0, (uintptr_t)to_stack }, to_heap[2] = { 1, (uintptr_t)&ours };
	const void *false_fps[] = { NULL,	(void *)8, (void *)-16L, faults, faults - 8,
				    faults - 3, &ours,	   to_stack,	 to_heap };

	(void)number, (void)info;
	for (size_t i = 0; i < sizeof(false_fps) / sizeof(*false_fps); i++) {
		with_false_frame_pointer(take, false_fps[i]);
		require_broken_at_leaf();
	}
	for (size_t i = 0; false_fps[i] != &ours; i++) {
		with_false_cfi(take, false_fps[i]);
		require_broken_at_leaf();
	}
}

static void follow_garbage_on(char *stack, size_t size)
{
	mprotect(stack + size, size, PROT_NONE);
	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = size }, NULL);
	sigaction(SIGUSR1,
		  &(struct sigaction){ .sa_sigaction = follow_garbage,
				       .sa_flags = SA_SIGINFO | SA_ONSTACK },
		  NULL);
	raise(SIGUSR1);
}

static void garbage(void)
{
	char *stack =
		mmap(NULL, 512 << 10, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	/* What was readable for the first walks is not for the second. */
	follow_garbage_on(stack, 256 << 10);
	follow_garbage_on(stack, 128 << 10);
}

/* Registers and a stack of words that are code, stack addresses or noise. */
static void noise(void)
{
	uintptr_t words[512], seeds[] = { (uintptr_t)getenv, (uintptr_t)ldiv, (uintptr_t)words, 0 };
	ucontext_t context;
	uintptr_t *registers = (uintptr_t *)&context.uc_mcontext;
	unsigned short state[3] = { 1 };

	for (; compared < 20000; compared++) {
		for (size_t i = 0; i < 512 + 34; i++) {
			uintptr_t seed = seeds[nrand48(state) % 4], far = nrand48(state);

			*(i < 512 ? &words[i] : &registers[i - 512]) =
				seed == (uintptr_t)words ? seed + far % 512 * 8
				: seed			 ? seed + far % 0x40000
							 : far << far % 32;
		}
		ours.depth = rt_unwind_context(&context, ours.frames, 16);
		require(ours.depth >= 1 && ours.depth <= 16);
	}
}

static void before_start(void)
{
	take();
}

/* The dynamic linker calls this, and libgcc cannot tell that its stack is whole. */
static then_fn *const early __attribute__((section(".preinit_array"), used)) = before_start;

static void start_up(void)
{
	Dl_info root;

	require(dladdr((void *)ours.frames[ours.depth - 1], &root) &&
		strstr(root.dli_fname, "/ld-linux"));
	compared = ours.depth;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		then_fn *play;
	} scenes[] = {
		{ "shapes", shapes },
		{ "timer", timer },
#ifdef __x86_64__
		{ "steps", steps },
#endif
		{ "reload", reload },
		{ "malformed", malformed },
		{ "chain", cross_frame_pointer_code },
		{ "garbage", garbage },
		{ "noise", noise },
		{ "start-up", start_up },
	};

	arguments = argv + 2;
	for (size_t i = 0; argc > 1 && i < sizeof(scenes) / sizeof(*scenes); i++)
		if (!strcmp(argv[1], scenes[i].name))
			scenes[i].play();
	printf("%lu\n", compared);
	return 0;
}
