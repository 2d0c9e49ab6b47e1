// SPDX-License-Identifier: MIT
#include "user/base/proc_stat.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "user/base/system.h"

int rt_stat_read(struct rt_stat *stat, pid_t pid, pid_t tid)
{
	char process[16] = "self", path[64], text[2048], *name, *at;
	ssize_t size;

	if (pid)
		snprintf(process, sizeof(process), "%d", pid);
	snprintf(path, sizeof(path), tid ? "/proc/%s/task/%d/stat" : "/proc/%s/stat", process, tid);
	size = rt_read_file(path, text, sizeof(text));
	name = strchr(text, '(');
	at = strrchr(text, ')'); /* the name may hold anything */
	*stat = (struct rt_stat){ 0 };
	if (!name || at < name || strlen(at) < 3)
		return size < 0 ? (int)size : -EPROTO;
	snprintf(stat->name, sizeof(stat->name), "%.*s", (int)(at - name - 1), name + 1);
	stat->state = at[2];
	at += 3;
	for (int field = RT_STAT_PARENT; field <= RT_STAT_EXIT_CODE; field++)
		stat->fields[field] = strtoull(at, &at, 10);
	return 0;
}

static struct rt_status_line numbers_at(const char *at, int base)
{
	struct rt_status_line line = { 0 };

	for (char *end;; at = end, line.count++) {
		uint64_t number = strtoull(at, &end, base);

		if (end == at)
			return line;
		line.last = number;
	}
}

/* Line by line, as the list of groups comes early and may be of any length. */
struct rt_status_line rt_status_read(pid_t tid, const char *key, int base)
{
	char path[32] = "/proc/self/status", *text = NULL;
	size_t length = strlen(key), size = 0;
	struct rt_status_line line = { 0 };
	FILE *status;

	if (tid)
		snprintf(path, sizeof(path), "/proc/%d/status", tid);
	status = rt_open_stream(AT_FDCWD, path);
	if (!status)
		return line;
	while (!line.count && getline(&text, &size, status) > 0)
		if (!strncmp(text, key, length) && text[length] == ':')
			line = numbers_at(text + length + 1, base);
	free(text);
	fclose(status);
	return line;
}
