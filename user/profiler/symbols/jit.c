// SPDX-License-Identifier: MIT
/* All of a process's files fill one store. Names stay in the files until they are needed. */
#include "user/profiler/symbols/jit.h"

#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

#include "user/base/system.h"
#include "user/profiler/processes/jit_files.h"
#include "user/profiler/symbols/jit_file.h"

#define MAX_FILES 8
#define MAX_SYMBOLS (1 << 20)
#define SLICE (20 * RT_MS) /* of reading, between two passes of the flusher */
#define LAST_SLICE RT_SECOND
#define TAIL 64
#define COMPARED_CODE 64

/* A name is an offset, below its file's index, below the number of fresh starts before it. */
#define OFFSET_BITS 40
#define OFFSET_OF(name) ((name) & ((1ULL << OFFSET_BITS) - 1))
#define FILE_OF(name) (((name) >> OFFSET_BITS) % MAX_FILES)

struct file {
	struct rt_jit_found found;
	struct rt_jit_cursor cursor;
	uint64_t tail; /* a hash of the bytes before the cursor */
};

struct jit {
	struct rt_symbol_set set;
	struct rt_jit_writers writers;
	rt_vector(struct file) files;
	uint64_t read_time; /* all that was written before this has been read, or is held */
	uint64_t held_time; /* of the first record that is, or 0 */
	uint64_t starts, entries;
	struct rt_dict *used; /* the names that have been asked for */
};

struct reading {
	struct rt_jit_sink sink;
	struct jit *jit;
	const struct file *file;
	pid_t pid;
};

static const struct rt_jit_format *format_of(const struct file *file)
{
	return file->found.is_dump ? &rt_jitdump_format : &rt_perf_map_format;
}

static struct jit *jit_of(const struct rt_process *process)
{
	struct rt_symbol_set *set = process->sets;

	while (set && set->provider != &rt_perf_map_provider)
		set = set->next;
	return (struct jit *)set;
}

static void add_file(void *context, const struct rt_jit_found *found)
{
	struct jit *jit = context;

	rt_each(file, &jit->files) {
		if (file->found.status.st_ino == found->status.st_ino &&
		    file->found.status.st_dev == found->status.st_dev) {
			file->found.is_held |= found->is_held;
			close(found->fd);
			return;
		}
	}
	/* A map that is made anew takes the place of the one that was deleted. */
	rt_each(file, &jit->files) {
		if (file->found.is_dump == found->is_dump && file->found.writer == found->writer &&
		    !fstat(file->found.fd, &file->found.status) && !file->found.status.st_nlink) {
			close(file->found.fd);
			file->found = *found;
			return;
		}
	}
	if (rt_count(&jit->files) == MAX_FILES || !rt_push(&jit->files, { .found = *found }))
		close(found->fd);
}

static bool read_code(pid_t pid, const struct rt_symbol *symbol, char code[COMPARED_CODE])
{
	size_t size = MIN(symbol->end - symbol->start, COMPARED_CODE);
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	struct iovec ours = { code, size }, theirs = { (void *)symbol->start, size };

	return process_vm_readv(pid, &ours, 1, &theirs, 1, 0) == (ssize_t)size &&
	       rt_proc_is_allowed(pid);
}

/*
 * A forebear may have replaced the code before the fork, or after it and so only for itself. The
 * code tells which. Where we cannot see it, neither name is safe.
 */
static void replace_inherited(const struct reading *reading, struct rt_symbol symbol)
{
	const struct rt_jit_found *found = &reading->file->found;
	char ours[COMPARED_CODE] = "", theirs[COMPARED_CODE] = "";
	bool has_writer = read_code(found->writer, &symbol, theirs);

	if (has_writer && read_code(reading->pid, &symbol, ours)) {
		if (!memcmp(ours, theirs, sizeof(ours)))
			rt_symbols_set(reading->sink.symbols, symbol);
	} else if (!has_writer && found->is_held) {
		rt_symbols_set(reading->sink.symbols, symbol);
	} else {
		rt_symbols_clear(reading->sink.symbols, symbol.start, symbol.end);
	}
}

static void put(struct rt_jit_sink *sink, struct rt_symbol symbol)
{
	const struct reading *reading = (struct reading *)sink;
	const struct rt_jit_found *found = &reading->file->found;
	const struct rt_symbol *old =
		found->writer ? rt_symbols_next(sink->symbols, symbol.start) : NULL;

	reading->jit->entries++;
	if (old && old->start < symbol.end && symbol.start < symbol.end &&
	    rt_jit_may_be_younger(&found->status, reading->jit->writers.all))
		replace_inherited(reading, symbol);
	else
		rt_symbols_set(sink->symbols, symbol);
}

/* Keeps the later half, and those that have named a sample. */
static void forget_old(struct jit *jit)
{
	struct rt_symbols kept = { 0 };
	double middle[MAX_FILES] = { 0 }, count[MAX_FILES] = { 0 };

	rt_symbols_each(symbol, &jit->set.symbols) {
		middle[FILE_OF(symbol->name)] += (double)OFFSET_OF(symbol->name);
		count[FILE_OF(symbol->name)]++;
	}
	rt_symbols_each(symbol, &jit->set.symbols)
		if ((double)OFFSET_OF(symbol->name) * count[FILE_OF(symbol->name)] >
			    middle[FILE_OF(symbol->name)] ||
		    (jit->used &&
		     rt_dict_find(jit->used, &symbol->name, sizeof(symbol->name)) >= 0))
			rt_symbols_set(&kept, *symbol);
	rt_symbols_free(&jit->set.symbols);
	jit->set.symbols = kept;
}

static uint64_t hash_tail(const struct file *file)
{
	size_t size = MIN(file->cursor.end, TAIL);
	char tail[TAIL];

	return pread(file->found.fd, tail, size, (off_t)(file->cursor.end - size)) == (ssize_t)size
		       ? rt_hash(tail, size, 0)
		       : 0;
}

static void start_over_if_rewritten(struct jit *jit)
{
	bool rewritten = false;

	rt_each(file, &jit->files)
		rewritten |= file->cursor.end && hash_tail(file) != file->tail;
	if (!rewritten)
		return;
	rt_symbols_free(&jit->set.symbols);
	jit->starts++;
	rt_each(file, &jit->files)
		file->cursor = (struct rt_jit_cursor){ 0 };
}

/* Returns false if @deadline came first. */
static bool read_file(struct reading *reading, struct file *file, uint64_t deadline, char *chunk)
{
	struct jit *jit = reading->jit;
	struct stat *status = &file->found.status;
	bool more = !fstat(file->found.fd, status) && !(status->st_size >> OFFSET_BITS);

	reading->file = file;
	reading->sink.base = (jit->starts * MAX_FILES + (file - jit->files.items)) << OFFSET_BITS;
	while (more &&
	       (more = format_of(file)->read(file->found.fd, status->st_size, &file->cursor,
					     &reading->sink, chunk)) &&
	       rt_now() < deadline)
		if (jit->set.symbols.count > MAX_SYMBOLS)
			forget_old(jit);
	file->tail = hash_tail(file);
	if (file->cursor.held_time)
		jit->held_time = MIN(jit->held_time ?: UINT64_MAX, file->cursor.held_time);
	return !more;
}

static bool read_files(struct jit *jit, const struct rt_process *process, uint64_t time,
		       bool searches, uint64_t slice)
{
	uint64_t now = rt_now();
	struct reading reading = {
		{ &jit->set.symbols, 0, time, now, put }, jit, NULL, process->pid
	};
	char *chunk = malloc(RT_JIT_CHUNK);
	bool done = true;

	if (searches)
		rt_jit_files_find(&jit->writers, process, add_file, jit);
	start_over_if_rewritten(jit);
	jit->held_time = 0;
	rt_each(file, &jit->files)
		done = done && (!chunk || read_file(&reading, file, now + slice, chunk));
	free(chunk);
	if (done && searches)
		jit->read_time = now;
	else if (!done)
		jit->read_time = 0;
	return done;
}

static bool update(struct rt_symbol_set *set, const struct rt_process *process, uint64_t time)
{
	struct jit *jit = (struct jit *)set;

	if (time < jit->read_time && (!jit->held_time || time < jit->held_time))
		return true;
	jit->used = jit->used ?: calloc(1, sizeof(*jit->used));
	return read_files(jit, process, time, time >= jit->read_time, SLICE);
}

uint64_t rt_jit_catch_up(struct rt_process *process, uint64_t time)
{
	struct jit *jit = jit_of(process);

	if (jit)
		read_files(jit, process, time, true, LAST_SLICE);
	return jit ? jit->entries : 0;
}

static bool describe_at(const struct jit *jit, uint64_t name, uint64_t address,
			struct rt_frame *frame, uint64_t *time)
{
	const struct file *file = &jit->files.items[FILE_OF(name)];
	const char *function =
		format_of(file)->name(file->found.fd, OFFSET_OF(name), address, frame->spare, time);

	if (jit->used && jit->used->count < MAX_SYMBOLS / 4)
		rt_dict_intern(jit->used, &name, sizeof(name));
	return function && rt_frame_name(frame, function);
}

static bool describe(const struct rt_symbol_set *set, uint64_t name, uint64_t address,
		     struct rt_frame *frame)
{
	return describe_at((const struct jit *)set, name, address, frame, &(uint64_t){ 0 });
}

bool rt_jit_describe(const struct rt_process *process, uint64_t address, uint64_t time,
		     struct rt_symbol *symbol, struct rt_frame *frame)
{
	const struct jit *jit = jit_of(process);
	const struct rt_symbol *found = jit ? rt_symbols_find(&jit->set.symbols, address) : NULL;
	uint64_t loaded = 0;

	if (!found || !describe_at(jit, found->name, address, frame, &loaded))
		return false;
	*symbol = *found;
	return loaded <= time || loaded > rt_now();
}

static struct jit *get_jit(struct rt_process *process)
{
	struct jit *jit = jit_of(process);

	if (!jit && (jit = calloc(1, sizeof(*jit)))) {
		jit->set =
			(struct rt_symbol_set){ .provider = &rt_perf_map_provider, process->sets };
		process->sets = &jit->set;
	}
	return jit;
}

void rt_jit_inherit(struct rt_process *child, struct rt_process *parent)
{
	struct jit *from = get_jit(parent), *to = get_jit(child);

	if (from && to)
		rt_jit_writers_inherit(&to->writers, &from->writers, parent);
}

static void free_jit(struct rt_symbol_set *set)
{
	struct jit *jit = (struct jit *)set;

	rt_each(file, &jit->files)
		close(file->found.fd);
	rt_vector_free(&jit->files);
	rt_jit_writers_free(&jit->writers);
	if (jit->used)
		rt_dict_free(jit->used);
	free(jit->used);
}

const struct rt_symbol_provider rt_perf_map_provider = {
	.kind = RT_FRAME_GENERATED,
	.size = sizeof(struct jit),
	.update = update,
	.describe = describe,
	.free = free_jit,
};
