/* SPDX-License-Identifier: MIT */
/* File operations that libc lacks or leaves half done. An int is 0 or -errno. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

int rt_write_all(int fd, const void *data, size_t size);
int rt_sync_folder(int at, const char *path);
/* Makes a folder and those above it, if need be, so that they outlast a crash. */
int rt_make_path(const char *path, mode_t mode);
/* As rename(), but -EEXIST if @to is there. */
int rt_rename_to_new(const char *from, const char *to);

static inline void rt_close_folder(DIR **folder)
{
	if (*folder)
		closedir(*folder);
}

/* Goes through the stream @opened, which may be NULL, as @folder. Any way out closes it. */
#define rt_each_entry(entry, folder, opened)                                                     \
	for (DIR * folder __attribute__((cleanup(rt_close_folder))) = (opened), *once_ = folder; \
	     once_; once_ = NULL)                                                                \
		for (const struct dirent *entry; ((entry) = readdir(folder));)

struct stat;

/* Whether @path leads to @file. */
bool rt_is_file(const char *path, const struct stat *file);
/* Raises the limit on open files as far as it goes, and returns it. */
uint64_t rt_allow_many_files(void);
