/* SPDX-License-Identifier: MIT */
/* Writes what a trace holds, so that no terminal or parser takes it for more than text. */
#pragma once

#include <stdio.h>

#include "nettrace/read/read.h"
#include "user/base/buffer.h"

/* Writes up to 20 digits that end at @end, and returns their start. printf() would slow a dump. */
char *rt_digits(char *end, uint64_t number);
/* Does not lock @out. */
void rt_put_number(FILE *out, uint64_t number);

/* With control characters and invalid UTF-8 as escapes. Does not lock @out. */
void rt_put_text(FILE *out, const char *text);
/* Likewise for all that @format gives, and then ends the line. */
void rt_put_line(FILE *out, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* As rt_put_text() for a part of serialized JSON, in which invalid UTF-8 becomes U+FFFD. */
void rt_put_json_text(void *out, const char *json, size_t size);
