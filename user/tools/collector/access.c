// SPDX-License-Identifier: MIT
/* Who may ask: whoever has the token, and no other site's page by way of the user's browser. */
#include <arpa/inet.h>
#include <string.h>

#include "user/tools/collector/http.h"
#include "user/tools/collector/ingest_result.h"

#define BEARER "Bearer "

/* The time that this takes tells only how long @given is. */
static bool is_token(const char *given, const char *token)
{
	size_t length = strlen(token), given_length = strlen(given);
	volatile size_t difference = length ^ given_length;

	for (size_t i = 0; i < given_length; i++)
		difference |= (unsigned char)(given[i] ^ token[i % length]);
	return !difference;
}

static bool has_token(const struct rt_request *request, const char *token)
{
	const char *header = rt_request_header(request, "Authorization");
	char *user, *password = NULL;
	bool right;

	if (header && !strncasecmp(header, BEARER, strlen(BEARER))) {
		header += strlen(BEARER);
		return is_token(header + strspn(header, " "), token);
	}
	user = MHD_basic_auth_get_username_password(request->connection, &password);
	right = password && is_token(password, token);
	MHD_free(user);
	MHD_free(password);
	return right;
}

/* Against DNS rebinding: any other name may be a stranger's, pointed at 127.0.0.1. */
static bool is_localhost_or_ip(const char *header)
{
	bool bracketed = *header == '[';
	char *host =
		strndupa(header + bracketed, strcspn(header + bracketed, bracketed ? "]" : ":"));
	struct in6_addr address;

	return !strcasecmp(host, "localhost") ||
	       inet_pton(bracketed ? AF_INET6 : AF_INET, host, &address) == 1;
}

static bool has_header(const struct rt_request *request, const char *name, const char *value)
{
	return !strcmp(rt_request_header(request, name) ?: "", value);
}

/* A link from elsewhere may be followed. Our own pages make no request that has an Origin. */
static bool is_cross_site(const struct rt_request *request)
{
	if (rt_request_header(request, "Origin"))
		return true;
	return (has_header(request, "Sec-Fetch-Site", "cross-site") ||
		has_header(request, "Sec-Fetch-Site", "same-site")) &&
	       !has_header(request, "Sec-Fetch-Dest", "document");
}

int rt_access(const struct rt_request *request)
{
	const struct rt_collector_options *options = &request->collector->options;
	const char *host = rt_request_header(request, "Host");

	if (is_cross_site(request))
		return RT_CROSS_SITE;
	if (options->token && !rt_request_header(request, "Authorization"))
		return RT_NO_TOKEN;
	if (options->token)
		return has_token(request, options->token) ? RT_SOUND : RT_UNAUTHORIZED;
	return options->no_token || !host || is_localhost_or_ip(host) ? RT_SOUND : RT_FOREIGN_HOST;
}
