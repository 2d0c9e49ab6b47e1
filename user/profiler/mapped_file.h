/* SPDX-License-Identifier: MIT */
/* Finds the very file that a process has mapped, which its path may no longer lead to. */
#pragma once

#include <sys/stat.h>

#include "user/profiler/proc.h"

/* Returns a descriptor, or -ENOENT if the file is out of reach. */
int rt_mapped_file_open(const struct rt_region *region, struct stat *status);
