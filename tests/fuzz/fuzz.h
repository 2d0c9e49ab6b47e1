/* SPDX-License-Identifier: MIT */
/* What the fuzz targets share. Each defines the first two functions. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "user/base/buffer.h"

/* What is left of an input. */
struct fuzz_input {
	const uint8_t *data;
	size_t size;
};

/* Makes the first inputs, and gives each to fuzz_seed(). */
void fuzz_make_seeds(void);
void fuzz_one(struct fuzz_input input);

#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define require(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))

void fuzz_fail(const char *file, int line, const char *condition) __attribute__((noreturn));
/* Saves @seed, and frees it. */
void fuzz_seed(struct rt_buffer *seed);

/* These take from the input's front, as much as there is. */
struct fuzz_input fuzz_take(struct fuzz_input *input, size_t size);
uint64_t fuzz_uint(struct fuzz_input *input, size_t width);
/* What fuzz_put_part() put: a 16-bit size, then the bytes. */
struct fuzz_input fuzz_part(struct fuzz_input *input);
void fuzz_put_part(struct rt_buffer *seed, const void *data, size_t size);

/* Copies with no room to spare, so that ASan sees a read past the end. To be freed. */
void *fuzz_copy(struct fuzz_input input);
char *fuzz_text(struct fuzz_input input);
/* Requires that every byte may be read. */
void fuzz_touch(const void *data, size_t size);
