/* SPDX-License-Identifier: MIT */
/* A trace that a command reads, and what the user is told about its state. */
#pragma once

#include "user/analysis/profile.h"

/* @paths ends with NULL. Returns the exit status so far; unless that is CLI_OK, nothing is open. */
int cli_input_open(struct rt_trace *trace, char *const *paths);
/* Tells of loss, a cut or damage, and returns the exit status. */
int cli_input_close(struct rt_trace *trace);

/* Exits if @name, the argument of @command's --profile, is none. */
enum rt_profile_kind cli_profile_kind(const char *command, const char *name);
/* What a trace lacks if the profile is empty, and how to get it. */
const char *cli_profile_lack(const struct rt_profile *profile);
