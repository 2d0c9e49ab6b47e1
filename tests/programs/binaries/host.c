// SPDX-License-Identifier: MIT
/*
 * host HOW FILE...: runs outer() of chain.c, which it brings into memory in one of the ways that
 * programs do. Then it renames itself "done", and waits. With a digit on its input, it runs again
 * at that many times 20 calls' depth.
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "tests/programs/burn.h"

#define RUN_US 100000
#define RWX (PROT_READ | PROT_WRITE | PROT_EXEC)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

typedef void outer_fn(int (*is_done)(void), int depth);
/* Of a program that has the chain linked in. */
__attribute__((weak)) outer_fn outer;

static long end_us;

static int is_done(void)
{
	return thread_cpu_us() > end_us;
}

FRAME void run(outer_fn *function, long us, int depth)
{
	end_us = thread_cpu_us() + us;
	function(is_done, depth);
}

static void *check(void *result)
{
	if (!result || result == MAP_FAILED)
		err(1, "%s", dlerror() ?: "");
	return result;
}

static outer_fn *load(const char *path)
{
	return check(dlsym(check(dlopen(path, RTLD_NOW)), "outer"));
}

static outer_fn *load_from_memfd(const char *path, int closes)
{
	int fd = memfd_create("unpacked", 0);
	outer_fn *function;
	char link[64];

	sendfile(fd, open(path, O_RDONLY), NULL, 1 << 24);
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	function = load(link);
	if (closes)
		close(fd);
	return function;
}

/* The ELF file at @offset in @path, segment by segment. Without @flags it is read, not mapped. */
static outer_fn *load_by_hand(const char *path, off_t offset, int flags)
{
	char *base = check(mmap(NULL, 4 << 20, PROT_NONE, ANONYMOUS, -1, 0));
	int fd = open(path, O_RDONLY);
	Elf64_Phdr segment;
	Elf64_Ehdr file;

	if (pread(fd, &file, sizeof(file), offset) != sizeof(file))
		err(1, "%s", path);
	for (int i = 0; i < file.e_phnum; i++) {
		size_t into;
		int allowed;

		if (pread(fd, &segment, sizeof(segment),
			  offset + file.e_phoff + i * sizeof(segment)) < 0 ||
		    segment.p_type != PT_LOAD)
			continue;
		into = segment.p_vaddr % getpagesize();
		allowed = PROT_READ | (segment.p_flags & PF_X ? PROT_EXEC : 0);
		check(mmap(base + segment.p_vaddr - into, into + segment.p_filesz,
			   flags ? allowed : PROT_READ | PROT_WRITE,
			   MAP_FIXED | (flags ?: ANONYMOUS), flags ? fd : -1,
			   flags ? offset + segment.p_offset - into : 0));
		if (!flags &&
		    (pread(fd, base + segment.p_vaddr, segment.p_filesz,
			   offset + segment.p_offset) < 0 ||
		     mprotect(base + segment.p_vaddr - into, into + segment.p_filesz, allowed)))
			err(1, "%s", path);
	}
	close(fd);
	return (outer_fn *)(base + file.e_entry);
}

struct text {
	outer_fn *function;
	char *start;
	size_t size;
};

static int find_text(struct dl_phdr_info *object, size_t size, void *context)
{
	struct text *text = context;

	for (size = 0; size < object->dlpi_phnum; size++) {
		const Elf64_Phdr *segment = &object->dlpi_phdr[size];
		size_t into = segment->p_vaddr % getpagesize();

		text->start = (char *)object->dlpi_addr + segment->p_vaddr - into;
		text->size = into + segment->p_memsz;
		if (segment->p_type == PT_LOAD &&
		    (size_t)((char *)text->function - text->start) < text->size)
			return 1;
	}
	return 0;
}

/* Puts anonymous memory in the place of the segment that has @function, with the text of @from. */
static outer_fn *move(outer_fn *function, outer_fn *from, const char *how)
{
	struct text text = { .function = function }, source = { .function = from };
	int fd = strcmp(how, "move-to-memfd") ? -1 : memfd_create("huge", 0);
	char *copy;

	dl_iterate_phdr(find_text, &text);
	dl_iterate_phdr(find_text, &source);
	if (fd >= 0 && ftruncate(fd, (off_t)text.size))
		err(1, "memfd");
	copy = check(mmap(NULL, text.size, RWX, fd < 0 ? ANONYMOUS : MAP_SHARED, fd, 0));
	memcpy(copy, source.start, text.size);
	if (fd >= 0) {
		check(mmap(text.start, text.size, PROT_READ | PROT_EXEC, MAP_SHARED | MAP_FIXED, fd,
			   0));
	} else if (!strcmp(how, "move-by-mremap")) {
		check(mremap(copy, text.size, text.size, MREMAP_MAYMOVE | MREMAP_FIXED,
			     text.start));
	} else {
		check(mmap(text.start, text.size, RWX, ANONYMOUS | MAP_FIXED, -1, 0));
		memcpy(text.start, copy, text.size);
		mprotect(text.start, text.size, PROT_READ | PROT_EXEC);
	}
	return (outer_fn *)(text.start + ((char *)from - source.start));
}

static outer_fn *get(const char *how, char **files)
{
	off_t offset = *files && files[1] ? strtol(files[1], NULL, 0) : 0;
	outer_fn *function;

	if (!*files)
		return strncmp(how, "move", 4) ? outer : move(outer, outer, how);
	if (!strncmp(how, "memfd", 5))
		return load_from_memfd(*files, !strcmp(how, "memfd-closed"));
	if (!strcmp(how, "private") || !strcmp(how, "shared") || !strcmp(how, "read"))
		return load_by_hand(*files, offset,
				    *how == 'p'	  ? MAP_PRIVATE
				    : *how == 's' ? MAP_SHARED
						  : 0);
	function = load(*files);
	if (!strcmp(how, "unlink"))
		unlink(*files);
	if (!strcmp(how, "overwrite"))
		return move(function, load(files[1]), how);
	return strncmp(how, "move", 4) ? function : move(function, function, how);
}

/* Runs each file for @us. */
static void take_turns(char **files, long us, int closes)
{
	for (; *files; files++) {
		void *library = check(dlopen(*files, RTLD_NOW));

		run(check(dlsym(library, "outer")), us, 0);
		if (closes)
			dlclose(library);
	}
}

int main(int argc, char **argv)
{
	outer_fn *function;

	if (argc > 3 && (!strcmp(argv[1], "keep") || !strcmp(argv[1], "close"))) {
		take_turns(argv + 3, strtol(argv[2], NULL, 10), *argv[1] == 'c');
		return 0;
	}
	function = get(argv[1], argv + 2);
	for (int digit = '0'; digit != EOF; digit = getchar()) {
		prctl(PR_SET_NAME, "host");
		run(function, RUN_US, 20 * (digit - '0'));
		prctl(PR_SET_NAME, digit == '0' ? "done" : "done again");
		puts("ready");
		fflush(stdout);
	}
	return 0;
}
