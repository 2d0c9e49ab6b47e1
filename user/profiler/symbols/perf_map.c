// SPDX-License-Identifier: MIT
/* The names that a JIT appends to /tmp/perf-PID.map, as lines of "START SIZE name". */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/base/proc_stat.h"
#include "user/base/system.h"
#include "user/profiler/processes/mapped_file.h"
#include "user/profiler/processes/process.h"

#define CHUNK (64 << 10) /* and so the longest line */
#define CHUNKS_AT_ONCE 16
#define MAX_BACKLOG (32 << 20) /* of a file that is further ahead, only the end is read */
#define MAX_RANGES (1 << 18)
#define TAIL 64
#define TIME_SLACK (20 * RT_MS) /* both a file's time and a process's are coarse */

/* A symbol's name is its line's offset plus @base, so no two lines ever have the same. */
struct perf_map {
	struct rt_symbol_set set;
	uint64_t read_time; /* all that was written before this has been read */
	bool open;
	int fd;
	uint64_t base;
	uint64_t end;  /* of the part that has been read */
	uint64_t tail; /* a hash of the bytes before @end */
	bool in_line;  /* @end is in a line that does not count */
};

static bool is_written_since(const struct stat *status, clockid_t clock, uint64_t time)
{
	return rt_nanoseconds(status->st_mtim) + TIME_SLACK >=
	       rt_time(CLOCK_REALTIME) - (rt_time(clock) - time);
}

/* Anyone can write to /tmp, and an earlier process may have had the pid. */
static int open_own(int root, uint64_t pid, uid_t owner, clockid_t clock, uint64_t start)
{
	struct stat status;
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", (pid_t)pid);
	fd = rt_file_open(root, path, O_NOFOLLOW, &status);
	if (fd < 0 ||
	    ((status.st_uid == owner || !status.st_uid) && is_written_since(&status, clock, start)))
		return fd;
	close(fd);
	return -1;
}

/* Of a process that is gone before its first sample is named, we can try only our own /tmp. */
static int find_file(const struct perf_map *map, const struct rt_process *process)
{
	pid_t pid = process->pid;
	struct rt_proc_stat stat;
	int root = rt_proc_root(pid), fd = -1;

	if (root < 0 && process->start_time && !map->read_time)
		return open_own(-1, pid, geteuid(), CLOCK_MONOTONIC, process->start_time);
	if (root >= 0 && !rt_proc_stat(pid, &stat))
		fd = open_own(root, rt_status_read(pid, "NSpid", 10).last ?: (uint64_t)pid,
			      rt_status_read(pid, "Uid", 10).last, CLOCK_BOOTTIME, stat.birth);
	if (root >= 0)
		close(root);
	return fd;
}

static uint64_t hash_tail(const struct perf_map *map)
{
	size_t size = MIN(map->end, TAIL);
	char tail[TAIL];

	return pread(map->fd, tail, size, (off_t)(map->end - size)) == (ssize_t)size
		       ? rt_hash(tail, size, 0)
		       : 0;
}

static void start_over(struct perf_map *map, uint64_t offset, bool in_line)
{
	rt_symbols_free(&map->set.symbols);
	map->base += map->end;
	map->end = offset;
	map->in_line = in_line;
}

/* Returns the name, or NULL if @line is not an entry. */
static char *parse(char *line, uint64_t *start, uint64_t *end)
{
	char *size, *name;

	*start = strtoull(line, &size, 16);
	*end = *start + strtoull(size, &name, 16);
	if (name == size || !strchr(" \t", *name))
		return NULL;
	name += strspn(name, " \t");
	name[strcspn(name, "\r\n")] = '\0';
	return *name ? name : NULL;
}

/* Returns false at the file's end, where half a line waits for its other half. */
static bool read_chunk(struct perf_map *map, char *chunk)
{
	ssize_t size = pread(map->fd, chunk, CHUNK, (off_t)map->end);
	struct rt_symbol symbol;
	char *line = chunk;

	if (size <= 0)
		return false;
	if (map->set.symbols.count > MAX_RANGES)
		start_over(map, map->end, map->in_line);
	for (char *stop; (stop = memchr(line, '\n', chunk + size - line)); line = stop + 1) {
		*stop = '\0';
		symbol.name = map->base + map->end + (line - chunk);
		if (!map->in_line && parse(line, &symbol.start, &symbol.end))
			rt_symbols_set(&map->set.symbols, symbol);
		map->in_line = false;
	}
	if (line == chunk && size == CHUNK) {
		line += CHUNK;
		map->in_line = true;
	}
	map->end += line - chunk;
	return size == CHUNK;
}

static bool read_more(struct perf_map *map)
{
	char *chunk = malloc(CHUNK);
	bool more = chunk;
	struct stat status;

	if (map->end && hash_tail(map) != map->tail)
		start_over(map, 0, false);
	if (!fstat(map->fd, &status) && (uint64_t)status.st_size > map->end + MAX_BACKLOG)
		start_over(map, status.st_size - MAX_BACKLOG / 2, true);
	for (int i = 0; more && i < CHUNKS_AT_ONCE; i++)
		more = read_chunk(map, chunk);
	map->tail = hash_tail(map);
	free(chunk);
	return more;
}

static bool update(struct rt_symbol_set *set, const struct rt_process *process, uint64_t time)
{
	struct perf_map *map = (struct perf_map *)set;
	uint64_t now;
	int fd;

	if (time < map->read_time)
		return true;
	now = rt_now();
	/* It may have been replaced. If it or the process is gone, the old descriptor serves. */
	fd = find_file(map, process);
	if (fd >= 0) {
		if (map->open)
			close(map->fd);
		map->fd = fd;
		map->open = true;
	}
	if (map->open && read_more(map))
		return false;
	map->read_time = now;
	return true;
}

/* Names stay in the file, which may have been written over since. */
static bool describe(const struct rt_symbol_set *set, uint64_t name, uint64_t address,
		     struct rt_frame *frame)
{
	const struct perf_map *map = (const struct perf_map *)set;
	ssize_t length =
		pread(map->fd, frame->spare, sizeof(frame->spare) - 1, (off_t)(name - map->base));
	uint64_t start, end;
	const char *function;

	frame->spare[MAX(length, 0)] = '\0';
	function = parse(frame->spare, &start, &end);
	return function && address >= start && address < end && rt_frame_name(frame, function);
}

static void close_map(struct rt_symbol_set *set)
{
	const struct perf_map *map = (struct perf_map *)set;

	if (map->open)
		close(map->fd);
}

const struct rt_symbol_provider rt_perf_map_provider = {
	.kind = RT_FRAME_GENERATED,
	.size = sizeof(struct perf_map),
	.update = update,
	.describe = describe,
	.free = close_map,
};
