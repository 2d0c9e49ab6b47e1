/* SPDX-License-Identifier: MIT */
/* How a trace is handed to a format. Servers call formats too, so none exits or prints. */
#pragma once

#include <stdio.h>

#include "user/trace/model/profile.h"

struct rt_conversion {
	struct rt_trace *trace;	     /* unread; the format reads it to its end */
	struct rt_profile *profile;  /* empty, of the kind asked for; the format fills it */
	struct rt_profile *baseline; /* the older profile to compare with, or NULL */
	const char *title;	     /* untrusted text, such as the first file's name */
	const char *baseline_title;
	bool profile_alone; /* a copy of the events leaves out those of the other profiles */
	bool arguments;	    /* of command lines may be written */
};

/*
 * Returns 0 or -errno. @out may be a pipe, and the caller checks it for errors. Where a trace ends
 * early, the format writes what came before, and the caller tells of it.
 */
typedef int rt_format_fn(FILE *out, const struct rt_conversion *conversion);
