// SPDX-License-Identifier: MIT
#include "user/tools/upload/http.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/base/log.h"
#include "user/base/system.h"
#include "user/tools/upload/url.h"

#define CONNECT_SECONDS 10L
/* Without a byte in either direction. A collector syncs before it answers. */
#define STALL_SECONDS 30L
#define MAX_REPLY (4 << 20)

static size_t take_reply(char *data, size_t one, size_t size, void *context)
{
	struct rt_http *http = context;

	rt_put(&http->reply, data, one * size);
	return http->reply.size > MAX_REPLY ? 0 : size;
}

static int progress(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
		    curl_off_t sent)
{
	struct rt_http *http = context;

	(void)to_get, (void)got, (void)to_send, (void)sent;
	return http->meanwhile(http->context);
}

int rt_http_open(struct rt_http *http)
{
	CURL *curl = http->curl = curl_easy_init();

	if (!curl)
		return rt_fail(-ENOMEM, "cannot start libcurl: out of memory");
	curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "ringtrace/" RINGTRACE_VERSION);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L); /* `record` has SIGPIPE blocked */
	/* Or a request that is given up waits for its name's lookup, past any deadline. */
	curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
	curl_easy_setopt(curl, CURLOPT_KEYPASSWD, ""); /* or it asks at the terminal */
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, STALL_SECONDS);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_reply);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, http);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, progress);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, http);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	return 0;
}

void rt_http_close(struct rt_http *http)
{
	curl_easy_cleanup(http->curl);
	curl_slist_free_all(http->headers);
	rt_buffer_free(&http->reply);
}

/* No path is shown, as people put a key itself in its place. */
int rt_http_use_file(struct rt_http *http, CURLoption option, const char *name, const char *file)
{
	if (file && eaccess(file, R_OK))
		return rt_fail(-ENOENT, "cannot read the file that %s names: %s", name,
			       rt_strerror(-errno));
	curl_easy_setopt(http->curl, option, file);
	return 0;
}

int rt_http_header(struct rt_http *http, const char *start, const char *value)
{
	struct curl_slist *longer = NULL;
	char *line;

	if (!value)
		return 0;
	if (strpbrk(value, "\r\n"))
		return rt_fail(-EINVAL, "what goes after '%s' must be one line of text", start);
	if (asprintf(&line, "%s%s", start, value) >= 0) {
		longer = curl_slist_append(http->headers, line);
		free(line);
	}
	http->headers = longer ?: http->headers;
	return longer ? 0 : rt_fail(-ENOMEM, "out of memory");
}

bool rt_http_says(const struct rt_http *http, const char *text)
{
	return http->reply.size && memmem(http->reply.data, http->reply.size, text, strlen(text));
}

/* A server's user interface, or a proxy's login, answers 200 to any request and stores nothing. */
static bool is_web_page(const struct rt_http *http)
{
	char start[256];

	snprintf(start, sizeof(start), "%.*s", (int)http->reply.size,
		 (char *)http->reply.data ?: "");
	return http->status == 200 &&
	       (strcasestr(start, "<!doctype html") || strcasestr(start, "<html"));
}

static bool doubt(struct rt_http *http, const char *answer)
{
	snprintf(http->why, sizeof(http->why), "HTTP %ld, but the answer is %s", http->status,
		 answer);
	return false;
}

/* The start of a short answer says why. S3 puts it in an element, beside our key id. */
static void explain_status(struct rt_http *http)
{
	const char *text = (char *)http->reply.data ?: "", *end = text + http->reply.size;
	const char *message = memmem(text, end - text, "<Message>", strlen("<Message>"));
	size_t length = 0;

	text = message ? message + strlen("<Message>") : text;
	while (text + length < end && length < CURL_ERROR_SIZE && text[length] != '<' &&
	       !iscntrl((uint8_t)text[length]))
		length++;
	snprintf(http->why, sizeof(http->why), "HTTP %ld%s%.*s", http->status, length ? ", " : "",
		 (int)length, text);
}

/* Without a password or a query, in which a login page may carry secrets. */
static void name_redirect(struct rt_http *http)
{
	CURLU *target = curl_url();
	char *given = NULL, *shown = NULL;

	curl_easy_getinfo(http->curl, CURLINFO_REDIRECT_URL, &given);
	if (given && !curl_url_set(target, CURLUPART_URL, given, CURLU_NON_SUPPORT_SCHEME)) {
		curl_url_set(target, CURLUPART_USER, NULL, 0);
		curl_url_set(target, CURLUPART_PASSWORD, NULL, 0);
		curl_url_get(target, CURLUPART_URL, &shown, 0);
	}
	if (shown)
		snprintf(http->why, sizeof(http->why),
			 "HTTP %ld, a redirect to %.*s, which is not followed", http->status,
			 RT_URL_SHOWN(shown));
	curl_free(shown);
	curl_url_cleanup(target);
}

void rt_http_advise(struct rt_http *http, const char *format, ...)
{
	size_t length = strlen(http->why);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(http->why + length, sizeof(http->why) - length, format, arguments);
	va_end(arguments);
}

void rt_http_fail(struct rt_http *http, const char *what, int err)
{
	http->status = http->retry_ns = 0;
	http->reached = http->untrusted = http->unwelcome = false;
	snprintf(http->why, sizeof(http->why), "%s: %s", what, rt_strerror(err));
}

/* In TLS 1.3 a server's alert comes after the handshake, and libcurl has no code for it. */
static void classify(struct rt_http *http, CURLcode result)
{
	const char *alert = strstr(http->why, " alert ");

	http->reached = result != CURLE_COULDNT_RESOLVE_PROXY &&
			result != CURLE_COULDNT_RESOLVE_HOST && result != CURLE_COULDNT_CONNECT &&
			result != CURLE_OPERATION_TIMEDOUT && result != CURLE_ABORTED_BY_CALLBACK;
	http->untrusted =
		result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE;
	http->unwelcome =
		result == CURLE_SSL_CERTPROBLEM || (alert && !strstr(alert, "internal error"));
}

static bool perform(struct rt_http *http, const char *method, char *url, struct curl_slist *headers)
{
	CURL *curl = http->curl;
	curl_off_t seconds = 0;
	CURLcode result;

	rt_buffer_clear(&http->reply);
	http->status = 0;
	*http->why = '\0';
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, http->why);
	curl_easy_setopt(curl, CURLOPT_URL, url);
	/* A proxy would take the trace and the token off the machine, to its own loopback. */
	curl_easy_setopt(curl, CURLOPT_NOPROXY, rt_url_is_loopback(url) ? "*" : NULL);
	curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
	result = curl_easy_perform(curl);
	free(url);

	classify(http, result);
	curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
	http->retry_ns = MIN(MAX(seconds, 0), 3600) * RT_SECOND;
	if (result != CURLE_OK && http->reply.size <= MAX_REPLY) {
		if (!*http->why)
			snprintf(http->why, sizeof(http->why), "%s", curl_easy_strerror(result));
		return false;
	}
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &http->status);
	if (http->reply.size > MAX_REPLY)
		return doubt(http, "over 4 MB");
	if (is_web_page(http))
		return doubt(http, "a web page");
	explain_status(http);
	if (http->status / 100 == 3)
		name_redirect(http);
	return http->status / 100 == 2;
}

bool rt_http_send(struct rt_http *http, const char *method, char *url, const void *body,
		  size_t size)
{
	char type[64];

	snprintf(type, sizeof(type), "Content-Type: %s", http->type);
	curl_easy_setopt(http->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
	curl_easy_setopt(http->curl, CURLOPT_POSTFIELDS, body);
	return perform(http, method, url, &(struct curl_slist){ type, http->headers });
}

bool rt_http_send_form(struct rt_http *http, char *url, curl_mime *form)
{
	bool taken;

	curl_easy_setopt(http->curl, CURLOPT_MIMEPOST, form);
	taken = perform(http, "POST", url, http->headers);
	curl_easy_setopt(http->curl, CURLOPT_MIMEPOST, NULL);
	curl_mime_free(form);
	return taken;
}
