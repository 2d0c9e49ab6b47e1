/* SPDX-License-Identifier: MIT */
/* Checks and builds the URLs of uploads. No message shows a password or a query. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* For printf("%.*s"): a URL without its query, which may hold a secret. */
#define RT_URL_SHOWN(url) (int)strcspn(url, "?#"), (url)

static inline bool rt_url_is_https(const char *url)
{
	return !strncasecmp(url, "https://", strlen("https://"));
}

/* Refuses all but http(s)://HOST[:PORT][/PATH]. The message calls it @what. */
int rt_url_check(const char *url, const char *what);

/* Whether its host is localhost, or a loopback address. */
bool rt_url_is_loopback(const char *url);

/* @base, then each of @names as one step of the path. @names ends with NULL. To be freed. */
char *rt_url_join(const char *base, const char *const *names);
