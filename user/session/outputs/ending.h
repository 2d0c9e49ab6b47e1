/* SPDX-License-Identifier: MIT */
/* A trace's last bytes. In a @packed file they are a stored frame, which can be replaced whole. */
#pragma once

#include "nettrace/write/writer.h"
#include "user/session/outputs/packer.h"

#define RT_MAX_ENDING (RT_STORED_HEAD + NT_MAX_TRAILER)

struct rt_ending {
	uint8_t bytes[RT_MAX_ENDING];
	size_t size;
};

/* The end marker. */
struct rt_ending rt_whole_ending(bool packed);
/* Ends the file @fd at @offset, between two blocks or frames, with nt_cut_trailer(). */
int rt_end_cut_file(int fd, bool packed, uint64_t offset, uint64_t time, uint64_t lost,
		    const char *cause);
