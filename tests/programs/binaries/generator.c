// SPDX-License-Identifier: MIT
/*
 * A JIT whose files are written by the test. It prints its pid and the address of its slots of 64
 * bytes, then obeys a line at a time, and answers each with its pid:
 *
 *   run SLOT       spends 40 ms there
 *   change SLOT    puts other code there
 *   open PATH      keeps the file open for writing
 *   map PATH       maps it, as a runtime does with its jitdump file
 *   name NAME      renames itself
 *   fork           the child obeys what follows "child "
 *   daemon         the child goes on in its place
 */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tests/programs/burn.h"

#define SLOT_SIZE 64
#define SLOTS (1 << 21)

__asm__(".pushsection .rodata\n"
	".balign 16\n"
	"count_down:\n"
#ifdef __aarch64__
	"stp x29, x30, [sp, -16]!; mov x29, sp; 1: subs x0, x0, 1; b.ne 1b; ldp x29, x30, [sp], 16\n"
#else
	"push %rbp; mov %rsp, %rbp; 1: dec %rdi; jnz 1b; pop %rbp\n"
#endif
	"ret\n"
	".fill 32\n"
	".popsection");
extern const char count_down[32] __attribute__((visibility("hidden")));

static char *slots;
static FILE *child;

FRAME void run(char *slot)
{
	memcpy(slot, count_down, sizeof(count_down));
	__builtin___clear_cache(slot, slot + SLOT_SIZE);
	for (long end = thread_cpu_us() + 40000; thread_cpu_us() < end;)
		((void (*)(long))slot)(1000000);
}

/* Returns whether this process answers. */
static int start_child(void)
{
	int ends[2];

	if (pipe(ends))
		err(1, "pipe");
	if (fork()) {
		child = fdopen(ends[1], "w");
		return 0;
	}
	dup2(ends[0], STDIN_FILENO);
	close(ends[1]);
	return 1;
}

static int obey(const char *verb, const char *rest)
{
	char *slot = slots + strtol(rest, NULL, 10) % SLOTS * SLOT_SIZE;

	if (!strcmp(verb, "run"))
		run(slot);
	else if (!strcmp(verb, "change"))
		slot[SLOT_SIZE - 1]++;
	else if (!strcmp(verb, "open"))
		open(rest, O_WRONLY);
	else if (!strcmp(verb, "map"))
		return mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(rest, O_RDONLY), 0) !=
		       MAP_FAILED;
	else if (!strcmp(verb, "name"))
		prctl(PR_SET_NAME, rest);
	else if (!strcmp(verb, "fork"))
		return start_child();
	else if (!strcmp(verb, "daemon") && fork())
		exit(0);
	else if (!strcmp(verb, "child"))
		return fprintf(child, "%s\n", rest) < 0 || fflush(child);
	return 1;
}

int main(void)
{
	char line[4096];

	slots = mmap(NULL, (size_t)SLOTS * SLOT_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	for (int i = 0; i < 8; i++)
		memcpy(slots + i * SLOT_SIZE, count_down, sizeof(count_down));
	setlinebuf(stdout);
	printf("%d %p\n", getpid(), slots);
	while (fgets(line, sizeof(line), stdin)) {
		const char *verb = strtok(line, " \n"), *rest = strtok(NULL, "\n");

		if (obey(verb, rest ?: ""))
			printf("%d\n", getpid());
	}
	return 0;
}
