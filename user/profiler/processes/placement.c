// SPDX-License-Identifier: MIT
#include "user/profiler/processes/placement.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "bpf/tables.h"
#include "user/base/sorted.h"
#include "user/profiler/processes/elf_copy.h"
#include "user/profiler/processes/mapped_file.h"

#define NEIGHBOURS 8 /* the most areas between an ELF header and its code */
#define BLOCK 4096
#define COMPARED_BLOCKS 16
#define PATCHED 256 /* one byte in so many may differ, as by breakpoints */

struct rt_area {
	struct rt_region region; /* owns its path */
	bool has_no_header;
};

/* An ELF file that is loaded. */
struct image {
	union rt_elf_head head;
	const struct rt_region *source; /* of its file, or else of its header */
	int fd;				/* of that file, or -1 */
	uint64_t offset;		/* of the header in it */
	uint64_t bias;
	uint64_t start, end; /* of the code that is looked for, without the rest of its pages */
};

bool rt_is_misplaced(const struct rt_mapping *mapping)
{
	const struct rt_module *module = mapping->module;
	const struct rt_elf_summary *summary = &module->summary;

	if (module->is_pe || (*module->path == '[' && strncmp(module->path, "[anon", 5) != 0))
		return false;
	return module->kind != RT_FRAME_MARKER &&
	       (mapping->offset >= summary->code_end ||
		mapping->offset + (mapping->end - mapping->start) <= summary->code_offset);
}

uint64_t rt_region_area(const struct rt_region *region)
{
	return rt_area_key(region->start, region->end, region->inode,
			   region->inode ? region->offset : 0);
}

static void add_area(void *context, const struct rt_region *region)
{
	struct rt_placer *placer = context;
	struct rt_area area = { .region = *region };

	area.region.path = strdup(region->path);
	if (!area.region.path || !rt_push(&placer->areas, area))
		free((void *)area.region.path);
}

/* Unlike process_vm_readv(), this file never waits for a userfaultfd. */
static void start(struct rt_placer *placer)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/mem", placer->tid);
	placer->memory = open(path, O_RDONLY | O_CLOEXEC);
	placer->started = true;
	/* This comes second, as it lists nothing of a process that is not allowed. */
	rt_proc_all_regions(placer->tid, add_area, placer);
}

void rt_placer_free(struct rt_placer *placer)
{
	if (placer->started && placer->memory >= 0)
		close(placer->memory);
	rt_each(area, &placer->areas)
		free((void *)area->region.path);
	rt_vector_free(&placer->areas);
}

/* Leaves the file open if it has a header at @offset. False if it is out of reach. */
static bool try_file(struct image *image, const struct rt_region *region, uint64_t offset)
{
	int fd = region->inode ? rt_mapped_file_open(region, &(struct stat){ 0 }) : -1;

	image->source = region;
	image->offset = offset;
	image->fd = fd >= 0 && rt_elf_head_read(&image->head, fd, offset) ? fd : -1;
	if (fd >= 0 && image->fd < 0)
		close(fd);
	return fd >= 0;
}

/* Other files' memory is not read: it may be a device's. */
static bool read_header(const struct rt_placer *placer, const struct rt_region *region,
			const struct rt_region *code, struct image *image)
{
	if (try_file(image, region, region->offset))
		return image->fd >= 0;
	return (!region->inode || region->inode == code->inode ||
		rt_is_memory_path(region->path)) &&
	       rt_elf_head_read(&image->head, placer->memory, region->start);
}

/* A header may have been moved with the text, while the data is still mapped from the file. */
static void find_file_above(const struct rt_placer *placer, size_t code, struct image *image)
{
	for (size_t i = code + 1; i < rt_count(&placer->areas) && i <= code + NEIGHBOURS / 2; i++) {
		const struct rt_region *region = &placer->areas.items[i].region;
		struct image other = *image;

		if (!try_file(&other, region, 0) || other.fd < 0)
			continue;
		if (!memcmp(other.head.bytes, image->head.bytes,
			    other.head.file.e_phoff +
				    other.head.file.e_phnum * sizeof(Elf64_Phdr))) {
			if (image->fd >= 0)
				close(image->fd);
			*image = other;
			return;
		}
		close(other.fd);
	}
}

/* lld puts code in the header's page, which is then mapped twice. Only the first is the header. */
static bool is_consistent(const struct rt_region *header, const struct rt_region *code,
			  const struct rt_mapping *placed)
{
	return !code->inode || code->inode != header->inode || code->shared ||
	       code->offset + (placed->start - code->start) == header->offset + placed->offset;
}

/* Of the image whose @header is mapped there: the part of @code that a segment of code has. */
static bool fit(struct image *image, const struct rt_region *header, const struct rt_region *code,
		struct rt_mapping *placed)
{
	uint64_t page = getpagesize();
	bool first = true;

	rt_elf_head_each(segment, &image->head)
	{
		uint64_t start, end;

		if (segment->p_type != PT_LOAD)
			continue;
		if (first)
			image->bias = header->start - (segment->p_vaddr - segment->p_offset);
		first = false;
		start = image->bias + segment->p_vaddr;
		end = roundup(start + segment->p_filesz, page);
		*placed = (struct rt_mapping){ .start = MAX(start - start % page, code->start),
					       .end = MIN(end, code->end),
					       .area = rt_region_area(code) };
		placed->offset = placed->start - start + segment->p_offset;
		image->start = MAX(start, placed->start);
		image->end = MIN(start + segment->p_filesz, placed->end);
		if (segment->p_flags & PF_X && placed->start < placed->end)
			return is_consistent(header, code, placed);
	}
	return false;
}

/* Whether most of what was put over a file's text is that text. Where we cannot look, it is. */
static bool is_copy(const struct rt_placer *placer, const struct image *image,
		    const struct rt_mapping *placed)
{
	uint64_t step = MAX((image->end - image->start) / COMPARED_BLOCKS, BLOCK);
	uint64_t to_file = image->offset + placed->offset - placed->start;
	uint8_t now[BLOCK], original[BLOCK];
	int votes = 0;

	if (placer->memory < 0)
		return true;
	for (uint64_t at = image->start; at < image->end; at += step) {
		ssize_t size = MIN(image->end - at, BLOCK), changed = 0;

		if (pread(image->fd, original, size, (off_t)(at + to_file)) != size ||
		    pread(placer->memory, now, size, (off_t)at) != size)
			return false;
		for (ssize_t i = 0; i < size; i++)
			changed += now[i] != original[i];
		votes += changed <= howmany(size, PATCHED) ? 1 : -1;
	}
	return votes > 0;
}

static struct rt_module *module_of(const struct rt_placer *placer, const struct image *image,
				   const struct rt_region *code, const struct rt_mapping *placed)
{
	struct rt_elf_copy copy;

	if (image->fd >= 0 && image->source->inode != code->inode &&
	    !is_copy(placer, image, placed))
		return NULL;
	if (image->fd >= 0 && !image->offset)
		return rt_module_of(placer->modules, image->source);
	if (image->fd >= 0 ? !rt_elf_copy_part(&copy, &image->head, image->fd, image->offset)
			   : !rt_elf_copy_loaded(&copy, &image->head, placer->memory, image->bias))
		return NULL;
	return rt_module_of_copy(placer->modules, image->source, &copy);
}

bool rt_place(struct rt_placer *placer, const struct rt_region *region, struct rt_mapping *placed)
{
	struct rt_area *areas;
	struct image image;
	size_t code;

	if (!placer->started)
		start(placer);
	placed->module = NULL;
	areas = placer->areas.items;
	code = rt_bisect(i, rt_count(&placer->areas), areas[i].region.end > region->start);
	/* It may be gone by now, and something else be there. */
	if (code == rt_count(&placer->areas) || areas[code].region.start > region->start ||
	    areas[code].region.inode != region->inode)
		return false;
	for (size_t i = code + 1; i-- && code - i <= NEIGHBOURS;) {
		if (!areas[i].has_no_header)
			areas[i].has_no_header =
				!read_header(placer, &areas[i].region, region, &image);
		if (areas[i].has_no_header)
			continue;
		if (fit(&image, &areas[i].region, region, placed)) {
			if (image.fd < 0 || rt_is_memory_path(image.source->path))
				find_file_above(placer, code, &image);
			placed->module = module_of(placer, &image, region, placed);
		}
		if (image.fd >= 0)
			close(image.fd);
		if (placed->module)
			return true;
	}
	return false;
}
