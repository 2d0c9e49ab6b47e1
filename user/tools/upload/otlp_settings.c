// SPDX-License-Identifier: MIT
#include "user/tools/upload/otlp_settings.h"

#include <errno.h>
#include <stdio.h>

#include "user/base/log.h"
#include "user/tools/upload/url.h"

const struct rt_otlp_names rt_otlp_names[] = {
	[RT_OTLP_TRACES] = { "traces", "TRACES", "spans" },
	[RT_OTLP_LOGS] = { "logs", "LOGS", "log records" },
};

struct setting {
	char name[48];
	bool own; /* it is the signal's */
};

static bool is_one_of(const char *variable, const char *words)
{
	return rt_strview_in(rt_strview(getenv(variable) ?: ""), words);
}

/* The signal's own variable if that is set and @may_be_own, or else the one for all signals. */
static struct setting find_setting(enum rt_otlp_signal signal, const char *ending, bool may_be_own)
{
	struct setting found;

	snprintf(found.name, sizeof(found.name), "OTEL_EXPORTER_OTLP_%s_%s",
		 rt_otlp_names[signal].variable, ending);
	found.own = may_be_own && rt_variable(found.name);
	if (!found.own)
		snprintf(found.name, sizeof(found.name), "OTEL_EXPORTER_OTLP_%s", ending);
	return found;
}

/* Such a server is the traced program's, and so are the signal's credentials. We speak HTTP. */
static bool has_grpc_endpoint(enum rt_otlp_signal signal)
{
	return find_setting(signal, "ENDPOINT", true).own &&
	       is_one_of(find_setting(signal, "PROTOCOL", true).name, "grpc");
}

static struct setting setting(enum rt_otlp_signal signal, const char *ending)
{
	return find_setting(signal, ending, !has_grpc_endpoint(signal));
}

/* "key=value,key=value", percent-encoded. No message shows any of it, as it may be a secret. */
static int read_pairs(const char *variable, const char *text,
		      int (*add)(void *context, const char *key, const char *value), void *context)
{
	int err = 0;

	for (struct rt_strview rest = rt_strview(text); rest.length && !err;) {
		struct rt_strview pair = rt_strview_split(&rest, ","), value = pair;
		struct rt_strview key = rt_strview_split(&value, "=");
		char *texts[2];

		if (!pair.length)
			continue;
		if (!key.length || key.length == pair.length)
			return rt_fail(-EINVAL, "%s must look like key=value,key=value", variable);
		texts[0] = curl_easy_unescape(NULL, key.text, (int)key.length, NULL);
		texts[1] = curl_easy_unescape(NULL, value.length ? value.text : "",
					      (int)value.length, NULL);
		err = texts[0] && texts[1] ? add(context, texts[0], texts[1])
					   : rt_fail(-ENOMEM, "out of memory");
		curl_free(texts[0]);
		curl_free(texts[1]);
	}
	return err;
}

static int add_header(void *context, const char *key, const char *value)
{
	struct rt_otlp_exporter *exporter = context;
	char start[256];

	if (key[strcspn(key, ": \t\r\n")] ||
	    snprintf(start, sizeof(start), "%s: ", key) >= (int)sizeof(start))
		return rt_fail(-EINVAL, "%s has a key that is no header's name", exporter->headers);
	return rt_http_header(&exporter->http, start, value);
}

static int choose_url(struct rt_otlp_exporter *exporter, const char *base,
		      enum rt_otlp_signal signal)
{
	static bool taken[RT_OTLP_SIGNALS];
	struct setting endpoint = setting(signal, "ENDPOINT");
	const char *url = rt_variable(endpoint.name);

	exporter->own_endpoint = endpoint.own;
	exporter->url =
		endpoint.own ? strdup(url)
			     : rt_url_join(base, (const char *[]){ "v1", rt_otlp_names[signal].path,
								   NULL });
	if (has_grpc_endpoint(signal))
		rt_log(RINGTRACE_INFO, "OTEL_EXPORTER_OTLP_%s_* are for gRPC, so they are not used",
		       rt_otlp_names[signal].variable);
	if (!endpoint.own)
		return rt_url_check(exporter->url, "the output after otlp+");
	if (taken[signal])
		return rt_fail(-EINVAL,
			       "%s would get the %s of each otlp+ output; give one, or unset it",
			       endpoint.name, rt_otlp_names[signal].records);
	taken[signal] = true;
	if (rt_url_check(exporter->url, endpoint.name))
		return -EINVAL;
	rt_log(RINGTRACE_INFO, "%s go to %.*s, as %s says", rt_otlp_names[signal].records,
	       RT_URL_SHOWN(url), endpoint.name);
	return 0;
}

static int set_up_tls(struct rt_otlp_exporter *exporter, const struct rt_destination *to,
		      enum rt_otlp_signal signal)
{
	struct setting authority = setting(signal, "CERTIFICATE");
	struct setting chain = setting(signal, "CLIENT_CERTIFICATE"),
		       key = setting(signal, "CLIENT_KEY");
	int err = rt_choose_authorities(&exporter->http, exporter->url, to->options->ca_file,
					authority.name);

	if (err || !rt_url_is_https(exporter->url))
		return err;
	if (rt_variable(key.name) && !rt_variable(chain.name))
		return rt_fail(-EINVAL, "%s needs %s too", key.name, chain.name);
	return rt_http_use_file(&exporter->http, CURLOPT_SSLCERT, chain.name,
				rt_variable(chain.name))
		       ?: rt_http_use_file(&exporter->http, CURLOPT_SSLKEY, key.name,
					   rt_variable(key.name));
}

/* As OpenTelemetry asks, a value that is not understood gets a warning, and the default holds. */
static int tune(struct rt_otlp_exporter *exporter, enum rt_otlp_signal signal)
{
	static const struct rt_unit units[] = { { ",ms", 1 }, { "s", 1000 }, { 0 } };
	struct setting compression = setting(signal, "COMPRESSION"),
		       timeout = setting(signal, "TIMEOUT");
	uint64_t ms;

	if (rt_strview_quantity(rt_strview(rt_variable(timeout.name) ?: "0"), units, &ms) &&
	    ms <= INT32_MAX)
		curl_easy_setopt(exporter->http.curl, CURLOPT_TIMEOUT_MS, (long)ms);
	else
		rt_log(RINGTRACE_WARNING, "%s is not used: it takes milliseconds, such as 10000",
		       timeout.name);
	if (!is_one_of(compression.name, ",none,gzip"))
		rt_log(RINGTRACE_WARNING, "%s is not used: it takes gzip or none",
		       compression.name);
	exporter->gzip = is_one_of(compression.name, "gzip");
	return rt_http_header(&exporter->http,
			      "Content-Encoding: ", exporter->gzip ? "gzip" : NULL);
}

int rt_otlp_exporter_open(struct rt_otlp_exporter *exporter, const struct rt_destination *to,
			  enum rt_otlp_signal signal)
{
	struct setting headers = setting(signal, "HEADERS");
	char wanted[32];

	snprintf(wanted, sizeof(wanted), "OTEL_%s_EXPORTER", rt_otlp_names[signal].variable);
	if (is_one_of(wanted, "none"))
		return 0;
	memcpy(exporter->headers, headers.name, sizeof(exporter->headers));
	exporter->http = (struct rt_http){ .type = "application/x-protobuf",
					   .meanwhile = to->http.meanwhile,
					   .context = to->http.context };
	return choose_url(exporter, to->base, signal) ?: rt_http_open(&exporter->http) ?:
	       read_pairs(headers.name, getenv(headers.name) ?: "", add_header, exporter) ?:
	       set_up_tls(exporter, to, signal) ?: tune(exporter, signal);
}

void rt_otlp_exporter_close(struct rt_otlp_exporter *exporter)
{
	rt_http_close(&exporter->http);
	free(exporter->url);
}

static int add_attribute(void *otlp, const char *key, const char *value)
{
	return rt_otlp_describe(otlp, key, value) ? rt_fail(-ENOMEM, "out of memory") : 0;
}

int rt_otlp_read_resource(struct rt_otlp *otlp, const struct rt_recording *recording)
{
	const char *service = rt_trimmed(rt_recording_variable(recording, "OTEL_SERVICE_NAME"));
	const char *list = "OTEL_RESOURCE_ATTRIBUTES";

	rt_dict_free(&otlp->described);
	rt_buffer_clear(&otlp->resource);
	return (service ? add_attribute(otlp, "service.name", service) : 0)
		       ?: read_pairs(list, rt_recording_variable(recording, list), add_attribute,
				     otlp);
}
