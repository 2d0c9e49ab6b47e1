// SPDX-License-Identifier: MIT
#include "user/profiler/symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <limits.h>
#include <lzma.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <zlib.h>

#include "user/profiler/libelf_thread.h"
#include "user/profiler/processes/mapped_file.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define CHUNK (64 << 10)
#define MAX_CHECKSUMMED (4LL << 30)
#define MAX_UNPACKED (64 << 20)
#define MAX_XZ_MEMORY (80 << 20) /* xz -9 asks for 65 MiB, and touches what it unpacks */

struct wanted {
	struct rt_build_id build_id;
	const char *link;
	GElf_Word checksum; /* counts only where there is no build id */
};

Elf *rt_elf_begin(int fd)
{
	Elf *elf = rt_libelf_prepare() ? elf_begin(fd, ELF_C_READ, NULL) : NULL;

	if (elf_kind(elf) == ELF_K_ELF)
		return elf;
	elf_end(elf);
	return NULL;
}

static struct rt_build_id build_id_of(Elf *elf)
{
	struct rt_build_id id = { 0 };
	const void *bytes;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);

	if (size > 0 && size <= RT_MAX_BUILD_ID) {
		id.size = size;
		memcpy(id.bytes, bytes, size);
	}
	return id;
}

bool rt_elf_summarize(int fd, struct rt_elf_summary *summary)
{
	Elf *elf = rt_elf_begin(fd);
	GElf_Phdr header;

	memset(summary, 0, sizeof(*summary));
	summary->build_id = build_id_of(elf);
	for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
		if (header.p_type != PT_LOAD || !(header.p_flags & PF_X))
			continue;
		if (!summary->code_end) {
			summary->code_address = header.p_vaddr;
			summary->code_offset = header.p_offset;
		}
		summary->code_end = MAX(summary->code_end, header.p_offset + header.p_memsz);
	}
	elf_end(elf);
	return summary->code_end;
}

const char *rt_build_id_text(const struct rt_build_id *id, char text[RT_BUILD_ID_TEXT])
{
	char *at = text;

	for (size_t i = 0; i < id->size; i++) {
		*at++ = "0123456789abcdef"[id->bytes[i] >> 4];
		*at++ = "0123456789abcdef"[id->bytes[i] & 15];
	}
	*at = '\0';
	return text;
}

bool rt_elf_segment(Elf *elf, GElf_Word type, GElf_Phdr *header)
{
	for (int i = 0; gelf_getphdr(elf, i, header); i++)
		if (header->p_type == type)
			return true;
	return false;
}

Elf_Data *rt_elf_read(Elf *elf, uint64_t address, uint64_t size, Elf_Type type)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
		uint64_t into = address - header.p_vaddr;

		if (header.p_type == PT_LOAD && into < header.p_filesz)
			return elf_getdata_rawchunk(elf, (int64_t)(header.p_offset + into),
						    MIN(size, header.p_filesz - into), type);
	}
	return NULL;
}

Elf_Scn *rt_elf_find_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	Elf_Scn *section = NULL;
	size_t names;

	while (!elf_getshdrstrndx(elf, &names) && (section = elf_nextscn(elf, section)))
		if (gelf_getshdr(section, header) &&
		    !strcmp(elf_strptr(elf, names, header->sh_name) ?: "", name))
			return section;
	return NULL;
}

Elf_Data *rt_elf_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	Elf_Data *data = elf_getdata(rt_elf_find_section(elf, name, header), NULL);

	return data && data->d_buf ? data : NULL;
}

static bool has_checksum(int fd, GElf_Word checksum)
{
	uint8_t chunk[CHUNK];
	uLong sum = 0;
	ssize_t size;

	for (off_t at = 0; at < MAX_CHECKSUMMED && (size = pread(fd, chunk, CHUNK, at)) > 0;
	     at += size)
		sum = crc32(sum, chunk, size);
	return sum == checksum;
}

static bool is_wanted(int fd, const struct wanted *wanted)
{
	struct rt_elf_summary summary;

	if (!rt_elf_summarize(fd, &summary))
		return false;
	if (wanted->build_id.size && summary.build_id.size)
		return !memcmp(&summary.build_id, &wanted->build_id, sizeof(summary.build_id));
	return wanted->link && has_checksum(fd, wanted->checksum);
}

static int try_path(int root, const char *path, const struct wanted *wanted)
{
	struct stat status;
	int fd = rt_file_open(root, path, 0, &status);

	if (fd < 0 || is_wanted(fd, wanted))
		return fd;
	close(fd);
	return -ENOENT;
}

/* The places are gdb's, in its order. */
static int search(int root, const char *module, const struct wanted *wanted)
{
	static const char *const around[][2] = { { "", "" },
						 { "", ".debug/" },
						 { DEBUG_FOLDER, "" } };
	char path[PATH_MAX], id[RT_BUILD_ID_TEXT];
	const char *name = basename(module);
	int fd = -ENOENT;

	if (*rt_build_id_text(&wanted->build_id, id)) {
		snprintf(path, sizeof(path), DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2);
		fd = try_path(root, path, wanted);
	}
	for (size_t i = 0;
	     fd < 0 && wanted->link && *module == '/' && i < sizeof(around) / sizeof(*around);
	     i++) {
		/* The file itself has the build id too. */
		if (!i && !strcmp(name, wanted->link))
			continue;
		snprintf(path, sizeof(path), "%s%.*s%s%s", around[i][0], (int)(name - module),
			 module, around[i][1], wanted->link);
		fd = try_path(root, path, wanted);
	}
	return fd;
}

int rt_elf_open_debug(Elf *elf, int root, const char *path)
{
	struct wanted wanted = { .build_id = build_id_of(elf) };
	int fd;

	wanted.link = dwelf_elf_gnu_debuglink(elf, &wanted.checksum);
	fd = search(root, path, &wanted);
	return fd < 0 && root >= 0 ? search(-1, path, &wanted) : fd;
}

bool rt_elf_unpack_debug(Elf *elf, struct rt_buffer *image)
{
	uint64_t memory = MAX_XZ_MEMORY;
	GElf_Shdr header;
	Elf_Data *packed = rt_elf_section(elf, ".gnu_debugdata", &header);

	/* Only the pages that are filled take memory. */
	return packed && rt_buffer_reserve(image, MAX_UNPACKED) &&
	       lzma_stream_buffer_decode(&memory, 0, NULL, packed->d_buf, &(size_t){ 0 },
					 packed->d_size, image->data, &image->size,
					 MAX_UNPACKED) == LZMA_OK;
}
