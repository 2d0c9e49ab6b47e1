/* SPDX-License-Identifier: MIT */
#pragma once

/* Refuses all but http(s)://HOST[:PORT][/PATH]. Logs @what, and never @url: it may hold a secret.
 */
int rt_url_check(const char *url, const char *what);

/* @base, then each of @names as one step of the path. @names ends with NULL. To be freed. */
char *rt_url_join(const char *base, const char *const *names);
