/* SPDX-License-Identifier: MIT */
/*
 * Takes diagnostic messages apart in place, and builds them. Numbers are taken with rt_take_uint()
 * and put with rt_put_uint(); check the cursor's or the buffer's @failed at the end.
 */
#pragma once

#include "user/base/buffer.h"
#include "user/base/cursor.h"
#include "user/base/utf16.h"
#include "user/protocol/ipc/protocol.h"

struct rt_ipc_message {
	enum rt_ipc_command command;
	struct rt_cursor payload;
};

/*
 * Looks at the @size bytes that have come so far. Returns how many more are needed, or 0 and
 * @message. -EPROTO is a wrong magic, and -EBADMSG a size smaller than the header.
 */
int rt_ipc_parse(const void *bytes, size_t size, struct rt_ipc_message *message);
/* A string's UTF-16 units, up to its NUL. One without a NUL at its end fails @in. */
struct rt_cursor rt_ipc_take_string(struct rt_cursor *in);
/* Appends it to @text as UTF-8, with a NUL. Returns where it starts. */
size_t rt_ipc_take_text(struct rt_cursor *in, struct rt_buffer *text);

/* Empties @out, and starts a message in it. */
void rt_ipc_begin(struct rt_buffer *out, enum rt_ipc_command command);
void rt_ipc_put_string(struct rt_buffer *out, const char *utf8, size_t length);
/* Fills in the size. 0, -ENOMEM or -EMSGSIZE. */
int rt_ipc_end(struct rt_buffer *out);
