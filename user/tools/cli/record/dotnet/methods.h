/* SPDX-License-Identifier: MIT */
/* Makes functions of a runtime's events. A function's file is its assembly. Nothing is trusted. */
#pragma once

#include "nettrace/read/read.h"
#include "user/base/map.h"
#include "user/protocol/records/code_map.h"

/* The code of an assembly that was compiled ahead of time, as its process has mapped it. */
struct cli_image {
	uint64_t start, end;
	uint64_t base;	/* what addresses in its file count from */
	uint64_t table; /* where its file lists its functions */
	uint32_t count;
	char *path;
};

/* Set @pid, and leave the rest zero. */
struct cli_methods {
	pid_t pid;
	rt_map(uint64_t) modules; /* by id: where the name is in @texts */
	struct rt_buffer texts, scratch;
	rt_vector(struct cli_image) images;
	uint64_t images_time; /* when they were listed */
};

/* Learns from an event of a module, and ignores any other. */
void cli_methods_take_module(struct cli_methods *methods, const struct nt_read_event *event);
/* These give a function for the caller to free, or NULL. This takes a method's load or rundown. */
struct rt_code_change *cli_methods_loaded(struct cli_methods *methods, struct rt_cursor payload);
/* And this R2RGetEntryPoint, which was written at @time. */
struct rt_code_change *cli_methods_entered(struct cli_methods *methods, struct rt_cursor payload,
					   uint64_t time);
void cli_methods_free(struct cli_methods *methods);

/* ready_to_run.c */

/* Completes an @image whose start is at @offset in the file. False if that is not ReadyToRun. */
bool cli_image_read(struct cli_image *image, int fd, uint64_t offset);
/* The end of the function that starts at @address, or 0. */
uint64_t cli_image_function_end(const struct cli_image *image, int fd, uint64_t address);
