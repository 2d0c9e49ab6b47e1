// SPDX-License-Identifier: MIT
#include "user/tools/upload/url.h"

#include <curl/curl.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "user/base/log.h"

static const char *find_fault(const char *url)
{
	CURLU *parsed = curl_url();
	CURLUcode result = curl_url_set(parsed, CURLUPART_URL, url, CURLU_DISALLOW_USER);

	curl_url_cleanup(parsed);
	if (strncasecmp(url, "http://", 7) != 0 && !rt_url_is_https(url))
		return "it must start with http:// or https://";
	return result ? curl_url_strerror(result) : NULL;
}

int rt_url_check(const char *url, const char *what)
{
	const char *fault = url ? find_fault(url) : "out of memory";

	return fault ? rt_fail(-EINVAL, "%s is no usable URL: %s", what, fault) : 0;
}

bool rt_url_is_loopback(const char *url)
{
	CURLU *parsed = curl_url();
	char *host = NULL;
	bool loopback =
		url && !curl_url_set(parsed, CURLUPART_URL, url, 0) &&
		!curl_url_get(parsed, CURLUPART_HOST, &host, 0) &&
		!fnmatch("@(localhost|127.+([0-9.])|\\[::1])", host, FNM_EXTMATCH | FNM_CASEFOLD);

	curl_free(host);
	curl_url_cleanup(parsed);
	return loopback;
}

char *rt_url_join(const char *base, const char *const *names)
{
	size_t length = strlen(base);
	char *url;

	while (length && base[length - 1] == '/')
		length--;
	for (url = strndup(base, length); url && *names; names++) {
		char *encoded = curl_easy_escape(NULL, *names, 0), *start = url;
		/* However they are encoded, "", "." and ".." are no names. */
		const char *guard = (*names)[strspn(*names, ".")] ? "" : "_";

		if (!encoded || asprintf(&url, "%s/%s%s", start, guard, encoded) < 0)
			url = NULL;
		curl_free(encoded);
		free(start);
	}
	return url;
}
