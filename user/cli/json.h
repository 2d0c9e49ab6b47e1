/* SPDX-License-Identifier: MIT */
/* JSON output. These exit if memory runs out. */
#pragma once

#include <json-c/json.h>

/* Adds @value to a list, or to an object under @key. Returns @value. */
json_object *cli_json_add(json_object *to, const char *key, json_object *value);
/* Prints on one line, without ending it. */
void cli_json_print(json_object *value);
