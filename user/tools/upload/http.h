/* SPDX-License-Identifier: MIT */
/* One connection to a server, over libcurl. HTTPS is verified, and no redirect is followed. */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>
#include <stdint.h>

#include "user/base/buffer.h"

struct rt_http {
	CURL *curl;
	struct curl_slist *headers;
	const char *type; /* of a body that is no form */
	/* Called at least once a second during a request; true abandons it. */
	bool (*meanwhile)(void *context);
	void *context;

	/* Of the last request. */
	long status;	   /* 0 if there was no answer */
	bool reached;	   /* it answered or hung up, so it is neither away nor silent */
	bool untrusted;	   /* its certificate was the reason */
	bool unwelcome;	   /* ours was, or the lack of one */
	uint64_t retry_ns; /* from Retry-After, or 0 */
	struct rt_buffer reply;
	char why[4 * CURL_ERROR_SIZE]; /* for the user */
};

/* These log their errors, and those that set something do nothing with NULL. */
int rt_http_open(struct rt_http *http);
/* Sets an @option that takes the path of a file, which the user gave as @name. */
int rt_http_use_file(struct rt_http *http, CURLoption option, const char *name, const char *file);
/* Adds a header to every request. @value may be a secret. */
int rt_http_header(struct rt_http *http, const char *start, const char *value);
void rt_http_close(struct rt_http *http);

/* Whether the server acknowledged it. Takes @url, which may be NULL if memory ran out. */
bool rt_http_send(struct rt_http *http, const char *method, char *url, const void *body,
		  size_t size);
/* Likewise, by POST. Takes @form too. */
bool rt_http_send_form(struct rt_http *http, char *url, curl_mime *form);
/* Whether the last answer's body has @text. */
bool rt_http_says(const struct rt_http *http, const char *text);
/* Adds to the explanation of the last failure. */
void rt_http_advise(struct rt_http *http, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* Stands for a request that could not be made. */
void rt_http_fail(struct rt_http *http, const char *what, int err);
