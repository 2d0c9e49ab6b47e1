/* SPDX-License-Identifier: MIT */
/* JSON output. These exit if memory runs out. */
#pragma once

#include <json-c/json.h>

#include "nettrace/read_values.h"

/* Adds @value to a list, or to an object under @key. Returns @value. */
json_object *cli_json_add(json_object *to, const char *key, json_object *value);
/* Prints on one line, without ending it. */
void cli_json_print(json_object *value);

/* An event's fields. @whole is false if they do not account for its payload. */
json_object *cli_json_fields(const struct nt_read_event *event, struct nt_buffer *scratch,
			     bool *whole);
