// SPDX-License-Identifier: MIT
#include "user/base/proc_stat.h"

#include <errno.h>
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
