/* SPDX-License-Identifier: MIT */
/* The outputs of `ringtrace record` that are servers. */
#pragma once

#include "user/protocol/options/config.h"
#include "user/protocol/options/options.h"

/* The command line's own, so they leave the options struct alone. */
extern const struct rt_option cli_upload_options[];

/* Starts an upload to the URL that @output names, and points @output at its spool. */
int cli_uploads_add(struct rt_output_config *output);
/* Where @output's segments go on to, or NULL. */
const char *cli_uploads_url(const struct rt_output_config *output);
/* After the session: waits until a signal or the deadline, and sums up. False on failure. */
bool cli_uploads_finish(int signals, bool recorded);
