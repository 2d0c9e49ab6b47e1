// SPDX-License-Identifier: MIT
#include "user/cli/json.h"

#include "user/cli/cli.h"

json_object *cli_json_add(json_object *to, const char *key, json_object *value)
{
	int err = key ? json_object_object_add(to, key, cli_allocated(value))
		      : json_object_array_add(to, cli_allocated(value));

	return cli_allocated(err ? NULL : value);
}

void cli_json_print(json_object *value)
{
	const char *text = json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE);

	rt_put_json_text(stdout, cli_allocated((char *)text));
}
