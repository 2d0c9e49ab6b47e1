// SPDX-License-Identifier: MIT
/* The page is a fixed text, then its data in base64. No name ever meets the HTML parser. */
#include "user/tools/viewer/page.h"

#include <errno.h>
#include <resolv.h>
#include <stdlib.h>
#include <zlib.h>

#include "user/tools/viewer/pack.h"

extern const char rt_page_html[];
__asm__(".pushsection .rodata\n"
	"rt_page_html: .incbin \"user/tools/viewer/whole.html\"\n"
	".byte 0\n"
	".popsection");

static int put_page(FILE *out, const struct rt_buffer *data)
{
	uLongf size = compressBound(data->size);
	uint8_t *deflated = malloc(size);
	char *text = NULL;

	if (deflated && compress2(deflated, &size, data->data, data->size, Z_BEST_SPEED) == Z_OK)
		text = malloc(2 * size);
	if (text && b64_ntop(deflated, size, text, 2 * size) > 0)
		fprintf(out, "%s<script id=\"data\" type=\"text/plain\">%s</script>\n",
			rt_page_html, text);
	free(deflated);
	free(text);
	return text ? 0 : -ENOMEM;
}

int rt_write_page(FILE *out, const struct rt_conversion *conversion)
{
	struct rt_buffer data = { 0 };
	struct rt_digest digest;
	int err = rt_digest_make(&digest, conversion);

	err = err ?: rt_page_pack(&data, &digest);
	rt_digest_free(&digest);
	err = err ?: put_page(out, &data);
	rt_buffer_free(&data);
	return err;
}
