/* SPDX-License-Identifier: MIT */
/* JSON, written as it comes by yajl. A value's @key is NULL unless it is a member of an object. */
#pragma once

#include <yajl/yajl_gen.h>

#include "user/trace/model/text.h"

/* NULL if memory ran out. Write errors are @out's. End with yajl_gen_free(). */
yajl_gen rt_json_open(FILE *out);

/* These end with yajl_gen_map_close() and yajl_gen_array_close(). */
void rt_json_object(yajl_gen json, const char *key);
void rt_json_list(yajl_gen json, const char *key);

void rt_json_string(yajl_gen json, const char *key, const char *text);
void rt_json_bool(yajl_gen json, const char *key, bool value);
void rt_json_signed(yajl_gen json, const char *key, int64_t number);
void rt_json_unsigned(yajl_gen json, const char *key, uint64_t number);
/* A number, or a value that another generator wrote. */
void rt_json_raw(yajl_gen json, const char *key, const char *text, size_t size);
/* With no more digits than it takes to read back the same. NaN and the infinities are strings. */
void rt_json_float(yajl_gen json, const char *key, double value, bool single);

/*
 * fields.c: an event's fields, as one object, or to @json's own @out as " name=JSON" for each.
 * False if they do not account for its payload. @scratch is as for nt_read_values().
 * Without @arguments, a command line keeps only the program and its script.
 */
bool rt_json_fields(yajl_gen json, const char *key, const struct nt_read_event *event,
		    struct rt_buffer *scratch, bool arguments);
bool rt_put_fields(FILE *out, yajl_gen json, const struct nt_read_event *event,
		   struct rt_buffer *scratch);
