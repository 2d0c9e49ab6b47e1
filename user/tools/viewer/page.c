// SPDX-License-Identifier: MIT
/* The page is a fixed text, then its data in base64. No name ever meets the HTML parser. */
#include "user/tools/viewer/page.h"

#include <errno.h>
#include <resolv.h>
#include <stdlib.h>
#include <sys/param.h>
#include <zlib.h>

#include "user/tools/viewer/pack.h"

#define BASE64_GROUPS 1024

extern const char rt_page_html[];
__asm__(".pushsection .rodata\n"
	"rt_page_html: .incbin \"user/tools/viewer/whole.html\"\n"
	".byte 0\n"
	".popsection");

static void put_base64(FILE *out, const uint8_t *data, size_t size)
{
	const size_t step = (size_t)3 * BASE64_GROUPS;
	char text[4 * BASE64_GROUPS + 1];

	for (size_t at = 0; at < size; at += step) {
		b64_ntop(data + at, MIN(size - at, step), text, sizeof(text));
		fputs(text, out);
	}
}

static int put_page(FILE *out, const struct rt_buffer *data)
{
	uLongf size = compressBound(data->size);
	uint8_t *deflated = malloc(size);

	if (!deflated || compress2(deflated, &size, data->data, data->size, Z_BEST_SPEED) != Z_OK) {
		free(deflated);
		return -ENOMEM;
	}
	fputs(rt_page_html, out);
	fputs("<script id=\"data\" type=\"text/plain\">", out);
	put_base64(out, deflated, size);
	fputs("</script>\n", out);
	free(deflated);
	return 0;
}

int rt_write_page(FILE *out, const struct rt_conversion *conversion)
{
	struct rt_buffer data = { 0 };
	struct rt_digest digest;
	int err = rt_digest_make(&digest, conversion);

	err = err ?: rt_page_pack(&data, &digest, conversion);
	rt_digest_free(&digest);
	err = err ?: put_page(out, &data);
	rt_buffer_free(&data);
	return err;
}
