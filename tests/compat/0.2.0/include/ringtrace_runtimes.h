/* SPDX-License-Identifier: MIT */
/* For language runtimes: generated code, and heap graphs. None of it is async-signal-safe. */
#ifndef RINGTRACE_H
#error "include <ringtrace.h>"
#endif

/* Generated code. These are thread-safe, need no session, and never wait for one. */

/* The name of a function, a file or a type is cut at this many bytes. */
#define RINGTRACE_MAX_SYMBOL 4000
#define RINGTRACE_MAX_LINES (1 << 20)

/* The code from @offset up to the next entry's comes from @line; 0 is for no line. */
struct ringtrace_line {
	uint32_t offset, line;
};

/* Set @size to the struct's size. All is copied. */
struct ringtrace_code {
	size_t size;
	const void *start;
	size_t length; /* under 2 GiB */
	const char *name;
	const char *file;		    /* of @lines; may be NULL */
	const struct ringtrace_line *lines; /* by offset */
	size_t line_count;
};

/* Call it before the code runs. It unloads any function that it overlaps. */
RINGTRACE_API_ int ringtrace_code_load(const struct ringtrace_code *code);
/* Both give -ENOENT if no function starts there. */
RINGTRACE_API_ int ringtrace_code_move(const void *start, const void *to);
RINGTRACE_API_ int ringtrace_code_unload(const void *start);

/* Heap graphs. One thread at a time makes a report, from begin to end. */

/* The parts of a report. */
#define RINGTRACE_HEAP_GRAPH 1u /* types, roots, objects and references */
#define RINGTRACE_HEAP_MOVES 2u

enum ringtrace_root {
	RINGTRACE_ROOT_STACK,
	RINGTRACE_ROOT_FINALIZER,
	RINGTRACE_ROOT_HANDLE, /* globals too */
	RINGTRACE_ROOT_PINNED,
	RINGTRACE_ROOT_WEAK,
};

struct ringtrace_heap;

/*
 * A session wants a graph. It is called as a provider's callback is, perhaps before
 * ringtrace_heap_create() returns. It may report at once, or have the collector do so later.
 */
typedef void ringtrace_heap_fn(void *context, struct ringtrace_heap *heap);

/* Set @size to the struct's size. */
struct ringtrace_heap_options {
	size_t size;
	ringtrace_heap_fn *callback; /* may be NULL */
	void *context;
	uint32_t wait_ms;  /* for a session that takes nothing; default 10,000 */
	uint32_t reserved; /* must be 0 */
};

/* A process has one at a time, else -EEXIST. @options may be NULL. */
RINGTRACE_API_ int ringtrace_heap_create(const struct ringtrace_heap_options *options,
					 struct ringtrace_heap **heap);
/* Waits for the callback. -EBUSY during a report. From then on, calls on it give -ESRCH. */
RINGTRACE_API_ int ringtrace_heap_delete(struct ringtrace_heap *heap);

/* The parts that some session wants now. It takes no lock. */
RINGTRACE_API_ unsigned ringtrace_heap_wanted(const struct ringtrace_heap *heap);

/* Begins a report of @parts. -ENODATA if none is wanted, and -EBUSY during another. */
RINGTRACE_API_ int ringtrace_heap_begin(struct ringtrace_heap *heap, unsigned parts);

/*
 * These add to a batch, and wait for room when it is full. They give -EINVAL outside a report of
 * their part. Once no session is left, they give the error that ringtrace_heap_end() will.
 */

/* Before or after its objects. -EEXIST if this report has the id already, with another name. */
RINGTRACE_API_ int ringtrace_heap_type(struct ringtrace_heap *heap, uint64_t type,
				       const char *name);
/* An @object is any number but 0, such as its address. Roots and references to 0 are left out. */
RINGTRACE_API_ int ringtrace_heap_root(struct ringtrace_heap *heap, uint64_t object,
				       enum ringtrace_root kind);
RINGTRACE_API_ int ringtrace_heap_object(struct ringtrace_heap *heap, uint64_t object,
					 uint64_t type, uint64_t bytes);
/* From the last object. */
RINGTRACE_API_ int ringtrace_heap_reference(struct ringtrace_heap *heap, uint64_t object);
RINGTRACE_API_ int ringtrace_heap_moved(struct ringtrace_heap *heap, uint64_t from, uint64_t to,
					uint64_t bytes);

/*
 * 0 if every session got all of it. -ETIMEDOUT if one took nothing for wait_ms, and -EPIPE if one
 * ended; the others still have it whole.
 */
RINGTRACE_API_ int ringtrace_heap_end(struct ringtrace_heap *heap);
