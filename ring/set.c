// SPDX-License-Identifier: MIT
#include "ring/set.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "ring/overflow.h"
#include "user/base/system.h"

#define PAGE 4096
#define DEFAULT_PER_CPU (4ull << 20)
#define SPARE_SIZE (192 << 10)
#define MAX_CPUS 8192
/* A set whose spare ring is smaller than this has no more room than that for schemas. */
#define SMALL_SPARE (64 << 10)

uint32_t ring_possible_cpus(void)
{
	char list[4096];
	size_t end = rt_read_line("/sys/devices/system/cpu/possible", list, sizeof(list));
	size_t last = end;

	while (last && list[last - 1] != ',' && list[last - 1] != '-')
		last--;
	return MIN(last < end ? strtoul(list + last, NULL, 10) + 1 : (unsigned)get_nprocs_conf(),
		   MAX_CPUS);
}

static bool valid_size(uint32_t size)
{
	return size >= RING_MIN_SIZE && size <= RING_MAX_SIZE && size % PAGE == 0;
}

static bool valid_shape(const struct ring_shape *shape)
{
	return shape->cpus && shape->cpus <= MAX_CPUS && valid_size(shape->ring_size) &&
	       valid_size(shape->spare_size) && shape->overflow_size <= RING_MAX_SIZE &&
	       shape->overflow_size % RING_STEP == 0;
}

int ring_shape_for(struct ring_shape *shape, uint32_t cpus, uint64_t bytes)
{
	if (!bytes)
		bytes = cpus * DEFAULT_PER_CPU;
	*shape = (struct ring_shape){ .cpus = cpus };
	shape->spare_size = MIN(bytes / 6, SPARE_SIZE) / PAGE * PAGE;
	shape->ring_size = MIN((bytes - shape->spare_size) / cpus, RING_MAX_SIZE) / PAGE * PAGE;
	return valid_shape(shape) ? 0 : -ERANGE;
}

static size_t schemas_offset(const struct ring_shape *shape)
{
	return roundup(sizeof(struct ring_header) + (shape->cpus + 1) * sizeof(struct ring_control),
		       PAGE);
}

static size_t schema_space(const struct ring_shape *shape)
{
	return shape->spare_size < SMALL_SPARE ? shape->spare_size : RING_SCHEMA_SPACE;
}

static size_t rings_end(const struct ring_shape *shape)
{
	return schemas_offset(shape) + schema_space(shape) +
	       (size_t)shape->cpus * shape->ring_size + shape->spare_size;
}

static size_t overflow_controls_offset(const struct ring_shape *shape)
{
	return roundup(rings_end(shape), RING_STEP);
}

size_t ring_overflow_offset(const struct ring_shape *shape)
{
	return roundup(overflow_controls_offset(shape) + shape->cpus * sizeof(struct ring_control),
		       RING_STEP);
}

size_t ring_set_size(const struct ring_shape *shape)
{
	if (!shape->overflow_size)
		return rings_end(shape);
	return ring_overflow_offset(shape) + (size_t)shape->cpus * shape->overflow_size;
}

int ring_shape_fit(struct ring_shape *shape, uint64_t extra)
{
	uint64_t room = rt_file_size_limit();
	struct ring_shape fit = *shape;

	if (ring_set_size(shape) + extra <= room)
		return 0;
	fit.overflow_size = 0;
	room -= MIN(room, extra + schemas_offset(shape));
	if (room < 2ull * RING_SCHEMA_SPACE)
		fit.spare_size = MIN(room / 6, SMALL_SPARE - PAGE) / PAGE * PAGE;
	room -= fit.spare_size + schema_space(&fit);
	fit.cpus = MIN(fit.cpus, room / RING_MIN_SIZE);
	fit.ring_size = MIN(room / MAX(fit.cpus, 1), fit.ring_size) / PAGE * PAGE;
	if (!valid_shape(&fit))
		return -EFBIG;
	*shape = fit;
	return 0;
}

static void point_at(struct ring_set *set, struct ring_header *header)
{
	if (set->overflow_steps == &set->header->overflow_steps)
		set->overflow_steps = &header->overflow_steps;
	set->header = header;
	set->controls = (struct ring_control *)(header + 1);
	set->schemas = (uint8_t *)header + schemas_offset(&set->shape);
	set->data = set->schemas + schema_space(&set->shape);
}

/* Anonymous memory has the size of its first mapping, which must not take room or be filled. */
static void *map_anonymous(size_t size, size_t whole)
{
	uint8_t *start =
		mmap(NULL, whole, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (start == MAP_FAILED)
		return start;
	if (size < whole)
		munmap(start + size, whole - size);
	if (!mprotect(start, size, PROT_READ | PROT_WRITE))
		return start;
	munmap(start, size);
	return MAP_FAILED;
}

static int map(struct ring_set *set, const struct ring_shape *shape, int fd, int sharing)
{
	size_t size =
		shape->overflow_size ? ring_overflow_offset(shape) + RING_STEP : rings_end(shape);
	struct ring_header *header =
		fd < 0 ? map_anonymous(size, ring_set_size(shape))
		       : mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_NORESERVE, fd, 0);

	if (header == MAP_FAILED)
		return -errno;
	madvise(header, size, MADV_DONTDUMP); /* a dump would make every page resident */
	*set = (struct ring_set){ *shape, size, header, .overflow_steps = &header->overflow_steps };
	point_at(set, header);
	return 0;
}

int ring_set_create(struct ring_set *set, const struct ring_shape *shape, int fd)
{
	int err = (fd < 0 ? 0 : rt_resize_file(fd, ring_set_size(shape)))
			  ?: map(set, shape, fd, MAP_SHARED);

	if (err && shape->overflow_size)
		return ring_set_create(
			set,
			&(struct ring_shape){ shape->cpus, shape->ring_size, shape->spare_size, 0 },
			fd);
	if (!err)
		*set->header = (struct ring_header){ RING_MAGIC, shape->cpus, shape->ring_size,
						     shape->spare_size,
						     .overflow_size = shape->overflow_size };
	return err;
}

static int open_set(struct ring_set *set, int fd, int sharing)
{
	struct ring_header header;
	struct ring_shape shape;
	struct stat file;

	if (fstat(fd, &file))
		return -errno;
	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) || header.magic != RING_MAGIC)
		return -EPROTO;
	shape = (struct ring_shape){ header.cpus, header.ring_size, header.spare_size,
				     header.overflow_size };
	if (!valid_shape(&shape) || (size_t)file.st_size < ring_set_size(&shape))
		return -EPROTO;
	return map(set, &shape, fd, sharing);
}

int ring_set_open(struct ring_set *set, int fd)
{
	return open_set(set, fd, MAP_SHARED);
}

int ring_set_open_copy(struct ring_set *set, int fd)
{
	return open_set(set, fd, MAP_PRIVATE);
}

int ring_set_move_to(const struct ring_set *set, int fd)
{
	ssize_t size = (ssize_t)schemas_offset(&set->shape);
	int err = pwrite(fd, set->header, size, 0) != size
			  ? -ENOMEM
			  : rt_map_over(set->header, set->size, fd);

	madvise(set->header, set->size, MADV_DONTDUMP);
	return err;
}

void ring_set_unmap(struct ring_set *set)
{
	ring_overflow_unmap(set);
	munmap(set->header, set->size);
}

void ring_set_settle(struct ring_set *set, struct ring_site *site)
{
	if (set->size <= site->size &&
	    mremap(set->header, set->size, set->size, MREMAP_MAYMOVE | MREMAP_FIXED, site->start) !=
		    MAP_FAILED)
		point_at(set, site->start);
	else
		*site = (struct ring_site){ set->header, set->size };
}

void ring_set_vacate(struct ring_set *set, struct ring_site *site)
{
	ring_overflow_unmap(set);
	if (!site->size)
		ring_set_unmap(set);
	else if (mmap(set->header, set->size, PROT_READ | PROT_WRITE,
		      MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED)
		madvise(set->header, set->size, MADV_DONTDUMP);
	else
		site->size = 0; /* the kernel may have made a hole, which anybody can fill */
}

struct ring_set ring_set_split(struct ring_set *set)
{
	struct ring_set start = *set;

	start.overflow = NULL;
	start.size = roundup(schemas_offset(&set->shape), (size_t)getpagesize());
	set->header = (struct ring_header *)((uint8_t *)set->header + start.size);
	set->size -= start.size;
	return start;
}

static struct ring ring_of(struct ring_control *control, uint8_t *data, uint32_t size)
{
	uint32_t max_length = MIN(ring_record_length(RING_MAX_PAYLOAD), size / 2);

	return (struct ring){ control, data, size - max_length - RING_OVERRUN, max_length };
}

static struct ring overflow_ring(const struct ring_set *set, size_t cpu)
{
	void *controls = (uint8_t *)set->header + overflow_controls_offset(&set->shape);
	uint8_t *all = rt_atomic_load(&set->overflow, RELAXED);
	uint32_t size = set->shape.overflow_size;

	return ring_of((struct ring_control *)controls + cpu,
		       all && all != MAP_FAILED ? all + cpu * size : NULL, size);
}

struct ring ring_set_ring(const struct ring_set *set, uint32_t index)
{
	const struct ring_shape *shape = &set->shape;

	if (index > shape->cpus)
		return overflow_ring(set, index - shape->cpus - 1);
	return ring_of(&set->controls[index], set->data + (size_t)index * shape->ring_size,
		       index < shape->cpus ? shape->ring_size : shape->spare_size);
}

bool ring_set_add_schema(struct ring_set *set, const void *schema, uint32_t size)
{
	size_t used = set->header->schema_bytes, end = used + sizeof(size) + size;

	if (end > schema_space(&set->shape))
		return false;
	memcpy(mempcpy(set->schemas + used, &size, sizeof(size)), schema, size);
	rt_atomic_store(&set->header->schema_bytes, end, RELEASE); /* to ring_set_next_schema() */
	return true;
}

const void *ring_set_next_schema(const struct ring_set *set, uint32_t *offset, uint32_t *size)
{
	size_t used = rt_atomic_load(&set->header->schema_bytes, ACQUIRE);
	size_t start = *offset + sizeof(*size);

	if (used > schema_space(&set->shape) || start > used)
		return NULL;
	memcpy(size, set->schemas + *offset, sizeof(*size));
	if (*size > used - start)
		return NULL;
	*offset = start + *size;
	return set->schemas + start;
}
