// SPDX-License-Identifier: MIT
// Quill with its default queue, which grows and never drops. Its thread formats into BENCH_OUTPUT.
#include <cstdlib>
#include <quill/Backend.h>
#include <quill/Frontend.h>
#include <quill/LogMacros.h>
#include <quill/Logger.h>
#include <quill/sinks/FileSink.h>

extern "C" {
#include "tests/bench/tracer.h"
}

static quill::Logger *logger;

void tracer_start(void)
{
	quill::Backend::start();
	logger = quill::Frontend::create_or_get_logger(
		"bench",
		quill::Frontend::create_or_get_sink<quill::FileSink>(getenv("BENCH_OUTPUT")),
		quill::PatternFormatterOptions{ "%(time) %(message)" });
}

void tracer_write(uint64_t first, uint64_t end)
{
	const char *text = load_text;

	if (load_shape == SHAPE_SMALL)
		for (uint64_t i = first; i < end; i++)
			LOG_INFO(logger, "{} {}", i, static_cast<uint32_t>(i));
	else
		for (uint64_t i = first; i < end; i++)
			LOG_INFO(logger, "{} {}", i, text);
}

uint64_t tracer_settle(void)
{
	logger->flush_log();
	return 0;
}

uint64_t tracer_stop(void)
{
	quill::Backend::stop();
	return 0;
}
