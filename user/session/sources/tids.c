// SPDX-License-Identifier: MIT
#include "user/session/sources/tids.h"

#include <stdio.h>
#include <stdlib.h>

#include "user/base/files.h"
#include "user/base/system.h"
#include "user/protocol/ipc/name.h"

static void learn(struct rt_tids *tids, pid_t ours)
{
	pid_t theirs, *place;

	if (!ours || rt_dict_find(&tids->known, &ours, sizeof(ours)) >= 0)
		return;
	theirs = rt_ipc_inner_pid(ours);
	place = theirs ? rt_map_put(&tids->ours, &theirs, sizeof(theirs)) : NULL;
	if (!place)
		return;
	*place = ours;
	rt_dict_intern(&tids->known, &ours, sizeof(ours));
}

static void list_threads(struct rt_tids *tids)
{
	char path[32];

	tids->fresh = true;
	snprintf(path, sizeof(path), "/proc/%d/task", tids->pid);
	rt_each_entry(entry, folder, opendir(path))
		learn(tids, (pid_t)strtol(entry->d_name, NULL, 10));
}

void rt_tids_open(struct rt_tids *tids, pid_t pid)
{
	/* If we seem nested too, /proc is not our namespace's. */
	if (!rt_ipc_inner_pid(pid) || rt_ipc_inner_pid(0))
		return;
	tids->pid = pid;
	list_threads(tids);
}

void rt_tids_begin_pass(struct rt_tids *tids, uint64_t now)
{
	tids->fresh = false;
	if (!tids->pid || now < tids->expiry)
		return;
	tids->expiry = now + 10 * RT_SECOND;
	rt_dict_free(&tids->known);
	list_threads(tids);
}

uint32_t rt_tids_translate(struct rt_tids *tids, uint32_t tid)
{
	const pid_t *ours = rt_map_find(&tids->ours, &tid, sizeof(tid));

	if (ours || tids->fresh)
		return ours ? (uint32_t)*ours : tid;
	list_threads(tids);
	return rt_tids_translate(tids, tid);
}

void rt_tids_free(struct rt_tids *tids)
{
	rt_dict_free(&tids->ours.dict);
	rt_dict_free(&tids->known);
}
