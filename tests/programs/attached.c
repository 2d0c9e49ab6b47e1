// SPDX-License-Identifier: MIT
/* A program to attach to. Answers each order of obey() with a number; or: attached ORDER NUMBER. */
#include <linux/futex.h>
#include <pthread.h>
#include <ringtrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

RINGTRACE_PROVIDER(attached, "Attached");
RINGTRACE_EVENT(attached, step, 1, RINGTRACE_INFO, 0x1, (u64, number));
RINGTRACE_EVENT(attached, note, 2, RINGTRACE_VERBOSE | RINGTRACE_STACK, 0x6, (str, text),
		(u32_array, values));

/* Their list is longer than one reply. */
#define TEN(text) text text text text text text text text text text
RINGTRACE_PROVIDER(wordy, TEN(TEN(TEN("Wordiness-"))));
RINGTRACE_EVENT(wordy, word1, 1, RINGTRACE_INFO, 0);
RINGTRACE_EVENT(wordy, word2, 2, RINGTRACE_INFO, 0);
RINGTRACE_EVENT(wordy, word3, 3, RINGTRACE_INFO, 0);
RINGTRACE_EVENT(wordy, word4, 4, RINGTRACE_INFO, 0);
RINGTRACE_EVENT(wordy, word5, 5, RINGTRACE_INFO, 0);
RINGTRACE_EVENT(wordy, word6, 6, RINGTRACE_INFO, 0);
RINGTRACE_EVENT(wordy, word7, 7, RINGTRACE_INFO, 0);

static long emit(long count)
{
	for (long i = 0; i < count; i++)
		ringtrace_emit(attached, step, i);
	return count;
}

static long emit_in_child(long count, bool starved)
{
	pid_t child;

	if (starved)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 16, 16 });
	while (starved && dup(STDIN_FILENO) >= 0)
		continue;
	child = fork();
	if (!child)
		_exit(!emit(count));
	return waitpid(child, NULL, 0);
}

static void *emit_and_stay(void *count)
{
	dprintf(STDOUT_FILENO, "%ld\n", emit((long)count));
	pause();
	return NULL;
}

struct area {
	uint8_t *start;
	size_t size;
};

/* What recorders have let us write: ring sets, which are large, and their bells. */
static size_t find_areas(struct area areas[16], size_t least)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[512], *at;
	size_t count = 0;

	while (count < 16 && fgets(line, sizeof(line), maps)) {
		uintptr_t start = strtoul(line, &at, 16), size = strtoul(at + 1, NULL, 16) - start;

		if (strstr(line, "rw-s") && strstr(line, "memfd:ringtrace") && size >= least)
			areas[count++] = (struct area){ (uint8_t *)start, size };
	}
	fclose(maps);
	return count;
}

/* Small numbers, positions and words from nearby get past more checks than noise does. */
static uint64_t junk(const uint64_t *near)
{
	uint64_t noise = (uint64_t)mrand48() << 32 ^ lrand48();
	uint64_t kinds[] = { noise,
			     noise % 4096 * 8,
			     *near + noise % 64 * 8,
			     *near ^ 1ull << noise % 64,
			     UINT64_MAX,
			     0 };

	return kinds[lrand48() % 6];
}

/* The header is spared until @late, as it has the word that says that we are done. */
static void spoil(const struct area *area, bool late)
{
	static const size_t ring = 4096 + (8 << 20);
	size_t starts[] = { 128, 128, 4096, ring, ring + (area->size - ring) / 2, 0 };
	size_t lengths[] = { 384, 4096 - 128, 256, 8192, 8192, 128 };

	for (int i = 0; i < 40; i++) {
		int part = (int)(lrand48() % (late ? 6 : 5));
		uint64_t *word =
			(uint64_t *)(area->start + starts[part]) + lrand48() % lengths[part] / 8;

		*word = junk(word);
	}
}

/* So that the recorder looks at each round's damage. */
static void ring_bells(void)
{
	struct area areas[16];

	for (size_t i = find_areas(areas, 0); i-- > 0;)
		if (areas[i].size < 1 << 20)
			syscall(SYS_futex, areas[i].start, FUTEX_WAKE, 1);
}

/* Emits first, as our own appends would not survive what follows. Returns how many sets it hit. */
static long scribble(long seed)
{
	struct area areas[16];
	size_t count = find_areas(areas, 1 << 20);

	srand48(seed);
	for (uint32_t i = 0; i < 200; i++) {
		ringtrace_emit(attached, note, "Zoë", &i, 1);
		emit(5);
	}
	for (int round = 0; round < 120; round++) {
		for (size_t i = 0; i < count; i++)
			spoil(&areas[i], round > 110);
		ring_bells();
		usleep(1000);
	}
	return (long)count;
}

static long obey(const char *order, const char *argument)
{
	long number = strtol(argument, NULL, 10);

	if (!strcmp(order, "emit"))
		return emit(number);
	if (!strcmp(order, "on"))
		return ringtrace_enabled(attached, step);
	if (!strcmp(order, "sets"))
		return (long)find_areas((struct area[16]){ 0 }, 1 << 20);
	if (!strcmp(order, "fork") || !strcmp(order, "starve"))
		return emit_in_child(number, *order == 's');
	if (!strcmp(order, "run"))
		return system(argument); // NOLINT(cert-env33-c)
	if (!strcmp(order, "exec"))
		return execl("/bin/sh", "sh", "-c", argument, NULL);
	if (!strcmp(order, "scribble"))
		_exit(scribble(number) != 1);
	abort();
}

int main(int argc, char **argv)
{
	char line[1024], *argument;
	pthread_t thread;

	if (ringtrace_init(NULL))
		return 2;
	if (argc == 3)
		return obey(argv[1], argv[2]) < 0;
	dprintf(STDOUT_FILENO, "%d\n", getpid());
	while (fgets(line, sizeof(line), stdin)) {
		argument = line + strcspn(line, " \n");
		*argument++ = '\0';
		if (!strcmp(line, "thread"))
			pthread_create(&thread, NULL, emit_and_stay,
				       (void *)strtol(argument, NULL, 10));
		else
			dprintf(STDOUT_FILENO, "%ld\n", obey(line, argument));
	}
	return 0;
}
