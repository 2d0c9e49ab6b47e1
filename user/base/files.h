/* SPDX-License-Identifier: MIT */
/* What libc leaves to its callers. Each returns 0 or -errno. */
#pragma once

#include <sys/types.h>

int rt_write_all(int fd, const void *data, size_t size);
int rt_sync_folder(int at, const char *path);
/* Makes a folder and those above it, if need be, so that they outlast a crash. */
int rt_make_path(const char *path, mode_t mode);
