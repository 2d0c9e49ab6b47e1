// SPDX-License-Identifier: MIT
#include "user/tools/cli/record/dotnet/methods.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/base/system.h"
#include "user/profiler/scope/proc.h"
#include "user/tools/cli/client/client.h"

#define MAX_TEXTS (16 << 20)
#define UNKNOWN_MODULE "[dotnet]"

void cli_methods_take_module(struct cli_methods *methods, const struct nt_read_event *event)
{
	struct rt_cursor in = rt_cursor(event->payload, event->size), path;
	uint64_t id = rt_take_uint(&in, 8), *place;
	const char *name;

	if (event->schema->naming != NT_NAMES_MODULE || methods->texts.size > MAX_TEXTS)
		return;
	rt_take(&in, 16); /* its assembly, and flags */
	path = rt_take_utf16(&in);
	rt_buffer_clear(&methods->scratch);
	rt_put_utf8_from_utf16(&methods->scratch, path);
	rt_put_uint(&methods->scratch, 0, 1);
	if (in.failed || methods->scratch.failed)
		return;
	name = basename((char *)methods->scratch.data);
	if (!rt_buffer_reserve(&methods->texts, strlen(name) + 1))
		return;
	place = rt_map_put(&methods->modules, &id, sizeof(id));
	if (place)
		*place = methods->texts.size;
	rt_put(&methods->texts, name, strlen(name) + 1);
}

/* @in is at the class and the name. With no signature or tier, all its bodies are one function. */
static struct rt_code_change *make(struct cli_methods *methods, struct rt_cursor in, uint64_t start,
				   uint64_t end, const char *module)
{
	struct rt_buffer *name = &methods->scratch;
	struct rt_code_change head = { .start = start, .end = end }, *code;

	rt_buffer_clear(name);
	rt_put_utf8_from_utf16(name, rt_take_utf16(&in));
	rt_put(name, ".", name->size > 0);
	rt_put_utf8_from_utf16(name, rt_take_utf16(&in));
	if (in.failed || name->failed || !name->size || start >= end || end - start > INT32_MAX)
		return NULL;
	module = *module ? module : UNKNOWN_MODULE;
	head.name_size = MIN(name->size, RINGTRACE_MAX_SYMBOL) + 1;
	head.file_size = strnlen(module, NAME_MAX) + 1;
	code = calloc(1, rt_code_size(&head));
	if (!code)
		return NULL;
	*code = head;
	memcpy(rt_code_name(code), name->data, head.name_size - 1);
	memcpy(rt_code_file(code), module, head.file_size - 1);
	return code;
}

struct rt_code_change *cli_methods_loaded(struct cli_methods *methods, struct rt_cursor in)
{
	uint64_t start, end, *module;

	rt_take(&in, 8); /* its id */
	module = rt_map_find(&methods->modules, &(uint64_t){ rt_take_uint(&in, 8) }, 8);
	start = rt_take_uint(&in, 8);
	end = start + rt_take_uint(&in, 4);
	rt_take(&in, 8); /* its token and flags */
	return make(methods, in, start, end, module ? (char *)methods->texts.data + *module : "");
}

/* Only a plain file: opening anything else may block, or have effects. */
static int open_image(const struct cli_methods *methods, const char *path)
{
	int place = cli_open_as(methods->pid, path), fd = -1;
	struct stat file;
	char link[32];

	if (place < 0)
		return -1;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", place);
	if (!fstat(place, &file) && S_ISREG(file.st_mode))
		fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	close(place);
	return fd;
}

static void add_image(void *context, const struct rt_region *region)
{
	struct cli_methods *methods = context;
	struct cli_image image = { .start = region->start, .end = region->end };
	const char *ending = strrchr(region->path, '.');
	int fd = ending && !strcmp(ending, ".dll") ? open_image(methods, region->path) : -1;

	if (fd < 0)
		return;
	if (cli_image_read(&image, fd, region->offset) && (image.path = strdup(region->path)) &&
	    !rt_push(&methods->images, image))
		free(image.path);
	close(fd);
}

static void forget_images(struct cli_methods *methods)
{
	rt_each(image, &methods->images)
		free(image->path);
	rt_vector_free(&methods->images);
}

static const struct cli_image *find_image(const struct cli_methods *methods, uint64_t address)
{
	rt_each(image, &methods->images)
		if (image->start <= address && address < image->end)
			return image;
	return NULL;
}

/* A process that has ended lists nothing, and its last events still need the images. */
static void list_images(struct cli_methods *methods)
{
	struct cli_methods fresh = { .pid = methods->pid };

	methods->images_time = rt_now();
	rt_proc_regions(methods->pid, add_image, &fresh);
	if (!rt_count(&fresh.images))
		return;
	forget_images(methods);
	methods->images = fresh.images;
}

struct rt_code_change *cli_methods_entered(struct cli_methods *methods, struct rt_cursor in,
					   uint64_t time)
{
	const struct cli_image *image;
	struct rt_cursor names;
	uint64_t start, end;
	int fd;

	rt_take(&in, 8); /* its id */
	names = in;
	for (int i = 0; i < 3; i++)
		rt_take_utf16(&in);
	start = rt_take_uint(&in, 8);
	if (!find_image(methods, start) && time > methods->images_time)
		list_images(methods);
	image = find_image(methods, start);
	fd = image ? open_image(methods, image->path) : -1;
	if (fd < 0)
		return NULL;
	end = cli_image_function_end(image, fd, start);
	close(fd);
	return make(methods, names, start, end, basename(image->path));
}

void cli_methods_free(struct cli_methods *methods)
{
	forget_images(methods);
	rt_dict_free(&methods->modules.dict);
	rt_buffer_free(&methods->texts);
	rt_buffer_free(&methods->scratch);
}
