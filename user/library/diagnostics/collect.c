// SPDX-License-Identifier: MIT
#include "user/library/diagnostics/collect.h"

#include "nettrace/format.h"
#include "user/base/log.h"
#include "user/base/strings.h"
#include "user/base/strview.h"
#include "user/protocol/options/options.h"
#include "user/protocol/options/providers.h"

#define DEFAULT_HZ 999

#define STREAM_SESSION 0

static uint32_t refuse(uint32_t code, const char *wanted)
{
	rt_log(RINGTRACE_WARNING, "a client's session is refused; give %s", wanted);
	return code;
}

/* The versions differ in these fields, which hold for every provider. */
static struct rt_provider_config take_flags(struct rt_cursor *in, enum rt_ipc_command command)
{
	struct rt_provider_config common = { 0 };

	if (command >= RT_IPC_COLLECT_TRACING2)
		common.no_rundown = !rt_take_uint(in, command >= RT_IPC_COLLECT_TRACING4 ? 8 : 1);
	if (command >= RT_IPC_COLLECT_TRACING3)
		common.no_stacks = !rt_take_uint(in, 1);
	return common;
}

static void take_provider(struct rt_collect *collect, struct rt_cursor *in,
			  enum rt_ipc_command command, struct rt_provider_config provider)
{
	struct rt_buffer text = { 0 };
	size_t arguments;

	provider.keywords = rt_take_uint(in, 8);
	provider.level = rt_take_uint(in, 4);
	rt_ipc_take_text(in, &text);
	arguments = rt_ipc_take_text(in, &text);
	if (command >= RT_IPC_COLLECT_TRACING5) {
		provider.only_ids = rt_take_uint(in, 1);
		provider.id_count = rt_take_uint(in, 4);
		provider.ids = rt_take(in, provider.id_count * sizeof(uint32_t)).at;
	}
	collect->providers.failed |= text.failed;
	if (!in->failed && !text.failed) {
		provider.name = (const char *)text.data;
		provider.arguments = provider.name + arguments;
		rt_providers_add(&collect->providers, &provider);
		if (rt_strview_in(rt_strview(provider.name), NT_PROVIDER_SAMPLES))
			collect->options.sample_hz = DEFAULT_HZ;
	}
	rt_buffer_free(&text);
}

static int set_sampling_option(struct ringtrace_options *options, const char *key,
			       const char *value)
{
	for (const struct rt_option *option = rt_options; option->flag; option++)
		if (rt_strview_in(rt_strview(key), option->flag) &&
		    rt_strview_in(rt_strview(key), "sample-hz,unwind,off-cpu"))
			return rt_option_set(options, option, option->flag, value);
	return 0;
}

/* The protocol has no field for a rate, so it is an argument of the sampler's provider. */
static uint32_t tune_sampler(struct ringtrace_options *options)
{
	struct rt_interest interest;
	uint32_t code = 0;
	const char *at;

	if (!options->sample_hz ||
	    !rt_providers_interest(options->providers, NT_PROVIDER_SAMPLES, &interest))
		return 0;
	if (interest.arguments.failed)
		code = RT_IPC_FAIL;
	at = (const char *)interest.arguments.data;
	for (size_t i = 0; i < interest.argument_count && !code; i++) {
		const char *key = rt_next_string(&at);

		if (set_sampling_option(options, key, rt_next_string(&at)))
			code = RT_IPC_INVALID_ARGUMENT;
	}
	rt_buffer_free(&interest.arguments);
	return code;
}

static uint32_t check(struct rt_collect *collect, uint32_t format)
{
	struct ringtrace_options *options = &collect->options;
	const char *wanted;

	if (collect->providers.failed)
		return RT_IPC_FAIL;
	if (format != RT_IPC_FORMAT_NETTRACE)
		return refuse(RT_IPC_NOT_SUPPORTED, "NetTrace as the format");
	if (options->on_full > RINGTRACE_ON_FULL_WAIT)
		return refuse(RT_IPC_BAD_ENCODING, "Drop or Block as the buffering mode");
	if (!options->buffer_mb || !collect->providers.size)
		return refuse(RT_IPC_INVALID_ARGUMENT, "a buffer size and at least one provider");
	options->providers = (const char *)collect->providers.data;
	wanted = rt_providers_check(options->providers);
	return wanted ? refuse(RT_IPC_INVALID_ARGUMENT, wanted) : tune_sampler(options);
}

uint32_t rt_collect_parse(struct rt_collect *collect, struct rt_ipc_message request)
{
	struct rt_cursor *in = &request.payload;
	struct rt_provider_config common;
	uint32_t format;

	*collect = (struct rt_collect){ .options.size = sizeof(collect->options) };
	if (request.command >= RT_IPC_COLLECT_TRACING5 && rt_take_uint(in, 4) != STREAM_SESSION)
		return refuse(RT_IPC_NOT_SUPPORTED, "a streaming session, not one of user_events");
	collect->options.buffer_mb = rt_take_uint(in, 4);
	format = rt_take_uint(in, 4);
	common = take_flags(in, request.command);
	for (uint32_t count = rt_take_uint(in, 4); count && !in->failed; count--)
		take_provider(collect, in, request.command, common);
	/* Drop and Block have the numbers of our own two modes. */
	if (request.command >= RT_IPC_COLLECT_TRACING6)
		collect->options.on_full = rt_take_uint(in, 4);
	return in->failed ? RT_IPC_BAD_ENCODING : check(collect, format);
}
