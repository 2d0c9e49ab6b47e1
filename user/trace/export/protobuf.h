/* SPDX-License-Identifier: MIT */
/* What pprof and OTLP share. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "user/base/buffer.h"

/*
 * @text, or a copy in @scratch with U+FFFD for what is not UTF-8, which parsers of protocol buffers
 * refuse. If memory runs out it is "", and @scratch stays failed.
 */
char *rt_protobuf_text(struct rt_buffer *scratch, const char *text);

void rt_protobuf_put(struct rt_buffer *out, const ProtobufCMessage *message);
