// SPDX-License-Identifier: MIT
#include "tests/faults/plan.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unwind.h>

int64_t mapped_pages, open_rings;
__thread int spared;

static struct plan *plan;

static const struct link_map *object_at(const void *address)
{
	struct dl_find_object found;

	return _dl_find_object((void *)address, &found) ? NULL : found.dlfo_link_map;
}

bool is_in_loader(const void *code)
{
	const struct link_map *object = plan ? object_at(code) : NULL;

	return object && object->l_addr == getauxval(AT_BASE);
}

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *frame, void *where)
{
	uintptr_t address = _Unwind_GetIP(frame) - 1;
	const struct link_map *object = object_at((void *)address);
	size_t used = strlen(where);

	if (object)
		snprintf((char *)where + used, sizeof(plan->where) - used, "%s+%lx\n",
			 *object->l_name ? object->l_name : program_invocation_name,
			 address - object->l_addr);
	return _URC_NO_REASON;
}

bool fails(enum kind kind, int err)
{
	int64_t number;

	if (!plan || spared)
		return false;
	number = __atomic_add_fetch(&plan->calls[kind], 1, __ATOMIC_RELAXED);
	if (kind != plan->kind || number < plan->nth || (number > plan->nth && !plan->lasting))
		return false;
	if (!__atomic_fetch_add(&plan->faults, 1, __ATOMIC_RELAXED))
		_Unwind_Backtrace(note_frame, plan->where);
	errno = err;
	return true;
}

static __attribute__((constructor)) void read_plan(void)
{
	int fd = open(getenv("FAULT_PLAN") ?: "", O_RDWR | O_CLOEXEC);
	struct plan *shared = mmap(NULL, sizeof(*plan), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (shared == MAP_FAILED)
		abort();
	close(fd);
	if (!strcmp(shared->program, program_invocation_short_name))
		plan = shared;
}

static int64_t count_entries(const char *path)
{
	DIR *folder = opendir(path);
	int64_t count = 0;

	if (!folder)
		abort();
	for (const struct dirent *entry; (entry = readdir(folder));)
		count += entry->d_name[0] != '.';
	closedir(folder);
	return count;
}

/* A thread is listed for a moment after it has been joined. */
static __attribute__((destructor)) void take_stock(void)
{
	spared++;
	if (!plan || !plan->linger_ms)
		return;
	for (int ms = 0; ms < plan->linger_ms && count_entries("/proc/self/task") > 1; ms++)
		usleep(1000);
	plan->threads = count_entries("/proc/self/task");
	plan->descriptors = count_entries("/proc/self/fd");
	plan->mapped = mapped_pages;
	plan->rings = open_rings;
}
