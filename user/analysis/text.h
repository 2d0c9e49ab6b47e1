/* SPDX-License-Identifier: MIT */
/* Writes what a trace holds, so that no terminal or parser takes it for more than text. */
#pragma once

#include <stdio.h>

#include "nettrace/buffer.h"
#include "nettrace/read.h"

/* None of these locks @out. */

/* With control characters and invalid UTF-8 as escapes. */
void rt_put_text(FILE *out, const char *text);
/* In quotes, with control characters as escapes and invalid UTF-8 as U+FFFD. */
void rt_put_json_string(FILE *out, const char *text);
/* Likewise for JSON that is serialized already. */
void rt_put_json_text(FILE *out, const char *json);

void rt_put_unsigned(FILE *out, uint64_t number);
void rt_put_signed(FILE *out, int64_t number);
/* Writes @number's digits so that they end at @end, and returns their start. */
char *rt_digits(char *end, uint64_t number);

/*
 * An event's fields, as one JSON object or as " name=JSON" for each. False if they do not account
 * for its payload. @scratch is as for nt_read_values().
 */
bool rt_put_json_fields(FILE *out, const struct nt_read_event *event, struct nt_buffer *scratch);
bool rt_put_fields(FILE *out, const struct nt_read_event *event, struct nt_buffer *scratch);
