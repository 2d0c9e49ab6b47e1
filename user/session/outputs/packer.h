/* SPDX-License-Identifier: MIT */
/*
 * Compresses into zstd frames that each stand alone, so a file that ends with one is whole to any
 * reader, and another process can add to it. libzstd is loaded only for an output that needs it.
 */
#pragma once

#include "user/base/buffer.h"

/* The most that a frame should hold. More would gain little, at zstd's usual window sizes. */
#define RT_FRAME_SIZE (1 << 20)
/* What a stored frame of up to 128 KB has in front of its bytes. */
#define RT_STORED_HEAD 9
/* As much of a header as retention reads. */
#define RT_MAX_HEADER 8192

enum rt_pack_level {
	RT_PACK_FAST = 1,
	RT_PACK_WELL = 3,
	RT_PACK_TIGHT = 6,
};

/* A zeroed one is ready. */
struct rt_packer {
	struct ZSTD_CCtx_s *context;
	struct rt_buffer frame; /* the latest that rt_pack_to() wrote */
};

/* Takes the dynamic loader's lock, which a constructor has while it waits for a session's start. */
void rt_packer_load(void);
/* Loads it, unless that has been tried. An error is logged, as that of the output @name. */
int rt_packer_check(const char *name);
void rt_packer_free(struct rt_packer *packer);

/* Puts a frame that has @data as it is. This needs no library. */
void rt_put_stored(struct rt_buffer *out, const void *data, size_t size);
/* Puts a frame. If zstd has no memory it is a stored one, so nothing is lost. */
void rt_pack(struct rt_packer *packer, struct rt_buffer *out, const void *data, size_t size,
	     enum rt_pack_level level);
/* For a file's first bytes. A trace's header is stored, where retention can read it as it is. */
void rt_pack_start(struct rt_packer *packer, struct rt_buffer *out, const void *data, size_t size);
/* Writes frames to @fd. 0 or -errno. */
int rt_pack_to(struct rt_packer *packer, int fd, const void *data, size_t size,
	       enum rt_pack_level level);
/* Likewise, for a file that is written by nothing else: its first call is as rt_pack_start(). */
int rt_pack_file(struct rt_packer *packer, int fd, const void *data, size_t size);

/* Whether a file's first bytes are a trace's, plain or as rt_pack_start() puts them. */
bool rt_begins_trace(const void *data, size_t size);
