/* SPDX-License-Identifier: MIT */
/* One connection to a server, over libcurl. HTTPS is verified, and no redirect is followed. */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>
#include <stdint.h>

#include "nettrace/buffer.h"

struct rt_http {
	CURL *curl;
	struct curl_slist *headers;
	/* Called at least once a second during a request; true abandons it. */
	bool (*meanwhile)(void *context);
	void *context;

	/* Of the last request. */
	long status;	   /* 0 if there was no answer */
	bool untrusted;	   /* the certificate was the reason */
	uint64_t retry_ns; /* from Retry-After, or 0 */
	struct nt_buffer reply;
	char why[2 * CURL_ERROR_SIZE]; /* for the user */
};

/* These log their errors, and the last two do nothing with NULL. */
int rt_http_open(struct rt_http *http);
/* Takes the authorities in a PEM file in place of the system's. */
int rt_http_trust(struct rt_http *http, const char *file);
/* Adds a header to every request. @value may be a secret. */
int rt_http_header(struct rt_http *http, const char *start, const char *value);
void rt_http_close(struct rt_http *http);

/* Whether the server acknowledged it. Takes @url, which may be NULL if memory ran out. */
bool rt_http_send(struct rt_http *http, const char *method, char *url, const void *body,
		  size_t size);
/* Whether the last answer's body has @text. */
bool rt_http_says(const struct rt_http *http, const char *text);
/* Adds to the explanation of the last failure. */
void rt_http_advise(struct rt_http *http, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* Stands for a request that could not be made. */
void rt_http_fail(struct rt_http *http, const char *what, int err);
