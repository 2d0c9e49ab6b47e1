/* SPDX-License-Identifier: MIT */
/* What the spool's two files share. */
#pragma once

#include <string.h>

#include "user/tools/upload/spool.h"

#define RT_REFUSED_ENDING ".refused"

static inline bool is_refused(const struct rt_spool_file *file)
{
	return strstr(file->name, RT_REFUSED_ENDING);
}

/* Fills @spool->files anew, with those whose names begin with @start. */
void rt_spool_list(struct rt_spool *spool, const char *start);
/* Whether another recorder has its recording. */
bool rt_spool_is_anothers(const struct rt_spool *spool, const struct rt_spool_file *file);
