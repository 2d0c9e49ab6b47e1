// SPDX-License-Identifier: MIT
/* A small language runtime with a JIT and a heap. It takes orders by line, and answers each. */
#include <assert.h>
#include <errno.h>
#include <ringtrace.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/burn.h"

RINGTRACE_PROVIDER(vm, "Test-Runtime");
RINGTRACE_EVENT(vm, called, 1, RINGTRACE_INFO | RINGTRACE_STACK, 0, (str, name), (u32, line));
RINGTRACE_EVENT(vm, noise, 2, RINGTRACE_INFO, 0, (u64, number));

#define SLOT 32
#define SLOTS 200000
#define BASE 0x100000
#define LINE 41

/* void f(long spins, void (*then)(void)), with a frame. Its loop is line 41, and its call 42. */
#ifdef __x86_64__
static const uint8_t body[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf,
				0x75, 0xfb, 0xff, 0xd6, 0x5d, 0xc3 };
static const struct ringtrace_line lines[] = { { 4, LINE }, { 9, LINE + 1 }, { 11, 0 } };
#else
static const uint32_t body[] = { 0xa9bf7bfd, 0x910003fd, 0xf1000400, 0x54ffffe1,
				 0xd63f0020, 0xa8c17bfd, 0xd65f03c0 };
static const struct ringtrace_line lines[] = { { 8, LINE }, { 16, LINE + 1 }, { 20, 0 } };
#endif

static char *memory, running[64];
static struct ringtrace_session *session;
static struct ringtrace_heap *heap;
static long objects = 1000, walks, last_walk = 1;

static char *generate(long slot)
{
	char *at = memcpy(memory + slot * SLOT, body, sizeof(body));

	__builtin___clear_cache(at, at + sizeof(body));
	return at;
}

static int load(long slot, const char *name)
{
	struct ringtrace_code code = {
		sizeof(code), generate(slot), sizeof(body), name, "größe.vm", lines, 3
	};

	return ringtrace_code_load(&code);
}

FRAME void tell(void)
{
	ringtrace_emit(vm, called, running, LINE + 1);
}

FRAME void call(long slot, long spins, const char *name)
{
	snprintf(running, sizeof(running), "%s", name);
	((void (*)(long, void (*)(void)))(memory + slot * SLOT))(spins, tell);
}

/* Samples below these say which name they should have. */
#define RUNNER(which)                                                                \
	FRAME void run_##which(long slot, long ms)                                   \
	{                                                                            \
		for (long end = thread_cpu_us() + ms * 1000; thread_cpu_us() < end;) \
			call(slot, 1000000, #which);                                 \
	}
RUNNER(first)
RUNNER(second)
RUNNER(nameless)

static int load_many(long count, bool reuse)
{
	char name[32];
	int err = 0;

	for (long i = 0; i < count && !err; i++) {
		sprintf(name, "Many.f%ld", i);
		err = load(reuse ? 0 : i, name);
		if (reuse)
			call(0, 1, name);
	}
	return err;
}

/* Object i has the type i % 3, and i % 4 references; the first has one to every object. */
static void report_graph(void)
{
	static const char *const names[] = { "Cons", "Zoë[]", "Map" };

	for (int kind = 0; kind <= RINGTRACE_ROOT_WEAK; kind++)
		ringtrace_heap_root(heap, BASE + 64 * kind, kind);
	for (long i = 0; i < objects; i++) {
		ringtrace_heap_type(heap, 8 + 8 * (i % 3), names[i % 3]);
		ringtrace_heap_object(heap, BASE + 64 * i, 8 + 8 * (i % 3), 16 + 16 * (i % 3));
		for (long k = 0; k < (i ? i % 4 : objects); k++)
			ringtrace_heap_reference(heap, BASE + 64 * ((7 * i + k) % objects));
	}
}

static int collect(unsigned parts)
{
	int err = ringtrace_heap_begin(heap, parts);

	if (err)
		return err;
	if (parts & RINGTRACE_HEAP_GRAPH)
		report_graph();
	for (long i = 0; i < 1000; i++)
		ringtrace_heap_moved(heap, 2 * BASE + 128 * i, BASE + 64 * i, 64);
	return ringtrace_heap_end(heap);
}

static void walk(void *context, struct ringtrace_heap *asked)
{
	assert(context == &walks && asked == heap);
	__atomic_store_n(&last_walk, collect(RINGTRACE_HEAP_GRAPH | RINGTRACE_HEAP_MOVES),
			 __ATOMIC_RELAXED);
	__atomic_fetch_add(&walks, 1, __ATOMIC_RELEASE);
}

static void misuse_code(void)
{
	struct ringtrace_code good = { sizeof(good), memory, 16, "f", NULL, NULL, 0 }, bad;

#define REFUSED(error, change) (bad = good, (change), assert(ringtrace_code_load(&bad) == -(error)))
	assert(ringtrace_code_load(NULL) == -EINVAL);
	REFUSED(EINVAL, bad.size = 8);
	REFUSED(EINVAL, bad.name = NULL);
	REFUSED(EINVAL, bad.length = 0);
	REFUSED(EINVAL, bad.start = (void *)-8);
	REFUSED(EINVAL, bad.line_count = 1);
	REFUSED(EINVAL, (bad.lines = lines, bad.line_count = 3, bad.length = 5));
	REFUSED(E2BIG, bad.line_count = RINGTRACE_MAX_LINES + 1);
	assert(ringtrace_code_unload(memory) == -ENOENT);
	assert(!ringtrace_code_load(&good) && ringtrace_code_move(memory, NULL) == -EINVAL);
	assert(ringtrace_code_move(memory + 1, memory + 64) == -ENOENT);
	assert(!ringtrace_code_unload(memory) && ringtrace_code_unload(memory) == -ENOENT);
}

static void misuse_heap(void)
{
	struct ringtrace_heap *other;

	assert(ringtrace_heap_create(NULL, &other) == -EEXIST);
	assert(ringtrace_heap_end(heap) == -EINVAL);
	assert(ringtrace_heap_object(heap, 8, 8, 8) == -EINVAL);
	assert(ringtrace_heap_begin(heap, 4) == -EINVAL);
	assert(!ringtrace_heap_begin(heap, RINGTRACE_HEAP_GRAPH));
	assert(ringtrace_heap_begin(heap, RINGTRACE_HEAP_GRAPH) == -EBUSY);
	assert(ringtrace_heap_delete(heap) == -EBUSY);
	assert(ringtrace_heap_moved(heap, 8, 16, 8) == -EINVAL);
	assert(ringtrace_heap_reference(heap, 8) == -EINVAL);
	assert(ringtrace_heap_root(heap, 8, 99) == -EINVAL);
	assert(ringtrace_heap_type(heap, 8, NULL) == -EINVAL);
	assert(!ringtrace_heap_type(heap, 8, "One") &&
	       ringtrace_heap_type(heap, 8, "Two") == -EEXIST);
	assert(!ringtrace_heap_object(heap, 8, 8, 24) && !ringtrace_heap_reference(heap, 0));
	assert(!ringtrace_heap_object(heap, 32, 0x70, 8));
	assert(ringtrace_heap_object(heap, 0, 8, 8) == -EINVAL);
	assert(ringtrace_heap_reference(heap, 8) == -EINVAL);
	assert(!ringtrace_heap_end(heap) && ringtrace_heap_end(heap) == -EINVAL);
	assert(!ringtrace_heap_delete(heap) && ringtrace_heap_delete(heap) == -ESRCH);
	assert(ringtrace_heap_begin(heap, RINGTRACE_HEAP_MOVES) == -ESRCH);
}

static long misuse(void)
{
	errno = EDOM;
	misuse_code();
	misuse_heap();
	return errno != EDOM;
}

static long fork_and_call(long slot, const char *name)
{
	pid_t child = fork();

	if (!child) {
		call(slot, 1, name);
		exit(0);
	}
	return waitpid(child, NULL, 0);
}

static int start(long hz, const char *providers)
{
	struct ringtrace_options options = { .size = sizeof(options),
					     .output = "trace.nettrace",
					     .providers = providers,
					     .sample_hz = hz,
					     .buffer_mb = 1 };

	return ringtrace_session_start(&options, &session);
}

static long flood(long count)
{
	for (long i = 0; i < count; i++)
		ringtrace_emit(vm, noise, i);
	return 0;
}

static long obey(const char *order, long a, long b, const char *word)
{
	struct ringtrace_heap_options options = { sizeof(options), *word ? NULL : walk, &walks, b,
						  0 };

#define ON(name, result)          \
	if (!strcmp(order, name)) \
	return (result)
	ON("load", load(a, word));
	ON("move", ringtrace_code_move(memory + a * SLOT, generate(b)));
	ON("unload", ringtrace_code_unload(memory + a * SLOT));
	ON("many", load_many(a, b));
	ON("call", (call(a, 1, word), 0));
	ON("first", (run_first(a, b), 0));
	ON("second", (run_second(a, b), 0));
	ON("nameless", (run_nameless(a, b), 0));
	ON("fork", fork_and_call(a, word));
	ON("flood", flood(a));
	ON("on", ringtrace_enabled(vm, called));
	ON("start", start(a, word));
	ON("stop", ringtrace_session_stop(session, NULL));
	ON("flush", ringtrace_flush());
	ON("snapshot", ringtrace_snapshot());
	ON("heap", (objects = a, ringtrace_heap_create(&options, &heap)));
	ON("wanted", ringtrace_heap_wanted(heap));
	ON("collect", collect(a));
	ON("walks", __atomic_load_n(&walks, __ATOMIC_ACQUIRE));
	ON("walked", __atomic_load_n(&last_walk, __ATOMIC_RELAXED));
	ON("misuse", misuse());
	abort();
}

int main(void)
{
	char line[256];

	memory = mmap(NULL, (size_t)SLOTS * SLOT, PROT_READ | PROT_WRITE | PROT_EXEC,
		      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED || ringtrace_init(NULL))
		return 1;
	while (fgets(line, sizeof(line), stdin)) {
		const char *order = strtok(line, " \n");
		long a = strtol(strtok(NULL, " "), NULL, 0),
		     b = strtol(strtok(NULL, " \n"), NULL, 0);

		printf("%ld\n", obey(order, a, b, strtok(NULL, "\n") ?: ""));
		fflush(stdout);
	}
	return 0;
}
