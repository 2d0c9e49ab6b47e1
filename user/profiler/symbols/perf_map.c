// SPDX-License-Identifier: MIT
#include "user/profiler/symbols/perf_map.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/base/dict.h"
#include "user/base/system.h"
#include "user/profiler/processes/mapped_file.h"

#define CHUNK (64 << 10) /* and so the longest line */
#define CHUNKS_AT_ONCE 16
#define MAX_BACKLOG (32 << 20) /* of a file that is further ahead, only the end is read */
#define MAX_RANGES (1 << 18)
#define TAIL 64
#define TIME_SLACK (20 * RT_MS) /* both a file's time and a process's are coarse */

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
static int find_file(const struct rt_perf_map *map, pid_t pid)
{
	struct rt_proc_stat stat;
	int root = rt_proc_root(pid), fd = -1;

	if (root < 0 && map->since && !map->read_time)
		return open_own(-1, pid, geteuid(), CLOCK_MONOTONIC, map->since);
	if (root >= 0 && !rt_proc_stat(pid, &stat))
		fd = open_own(root, rt_proc_status(pid, "NSpid", 10) ?: (uint64_t)pid,
			      rt_proc_status(pid, "Uid", 10), CLOCK_BOOTTIME, stat.birth);
	if (root >= 0)
		close(root);
	return fd;
}

static uint64_t hash_tail(const struct rt_perf_map *map)
{
	size_t size = MIN(map->end, TAIL);
	char tail[TAIL];

	return pread(map->fd, tail, size, (off_t)(map->end - size)) == (ssize_t)size
		       ? rt_hash(tail, size, 0)
		       : 0;
}

static void start_over(struct rt_perf_map *map, uint64_t offset, bool in_line)
{
	rt_ranges_free(&map->ranges);
	map->base = map->end = offset;
	map->in_line = in_line;
	map->generation++;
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
static bool read_chunk(struct rt_perf_map *map, char *chunk)
{
	ssize_t size = pread(map->fd, chunk, CHUNK, (off_t)map->end);
	uint64_t start, end;
	char *line = chunk;

	if (size <= 0)
		return false;
	if (map->ranges.count > MAX_RANGES || map->end - map->base > INT_MAX - CHUNK)
		start_over(map, map->end, map->in_line);
	for (char *stop; (stop = memchr(line, '\n', chunk + size - line)); line = stop + 1) {
		*stop = '\0';
		if (!map->in_line && parse(line, &start, &end))
			rt_ranges_set(&map->ranges, start, end,
				      (int)(map->end - map->base + (line - chunk)));
		map->in_line = false;
	}
	if (line == chunk && size == CHUNK) {
		line += CHUNK;
		map->in_line = true;
	}
	map->end += line - chunk;
	return size == CHUNK;
}

static bool read_more(struct rt_perf_map *map)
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

bool rt_perf_map_update(struct rt_perf_map *map, pid_t pid, uint64_t time)
{
	uint64_t now;
	int fd;

	if (time < map->read_time)
		return true;
	now = rt_now();
	/* It may have been replaced. If it or the process is gone, the old descriptor serves. */
	fd = find_file(map, pid);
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

const char *rt_perf_map_name(const struct rt_perf_map *map, int line, uint64_t address, char *spare,
			     size_t size)
{
	ssize_t length = pread(map->fd, spare, size - 1, (off_t)(map->base + line));
	uint64_t start, end;
	const char *name;

	spare[MAX(length, 0)] = '\0';
	name = parse(spare, &start, &end);
	return name && address >= start && address < end ? name : "";
}

void rt_perf_map_free(struct rt_perf_map *map)
{
	if (map->open)
		close(map->fd);
	rt_ranges_free(&map->ranges);
	*map = (struct rt_perf_map){ 0 };
}
