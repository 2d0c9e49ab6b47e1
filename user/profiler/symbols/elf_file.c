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
#include <zstd.h>

#include "user/profiler/libelf_thread.h"
#include "user/profiler/processes/mapped_file.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define ZSTD_SECTION 2 /* ELFCOMPRESS_ZSTD, which libelf knows only from 0.189 */
#define CHUNK (64 << 10)
#define MAX_CHECKSUMMED (4LL << 30)
#define MAX_UNPACKED (64 << 20)
#define MAX_XZ_MEMORY (80 << 20) /* xz -9 asks for 65 MiB, and touches what it unpacks */

struct wanted {
	struct rt_build_id build_id;
	const char *link;
	GElf_Word checksum; /* counts only where there is no build id */
	GElf_Shdr text;
	const char *section; /* or NULL */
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

uint64_t rt_elf_place(Elf *elf, uint64_t address, uint64_t size, uint64_t *offset)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
		uint64_t into = address - header.p_vaddr;

		*offset = header.p_offset + into;
		if (header.p_type == PT_LOAD && into < header.p_filesz)
			return MIN(size, header.p_filesz - into);
	}
	return 0;
}

Elf_Data *rt_elf_read(Elf *elf, uint64_t address, uint64_t size, Elf_Type type)
{
	uint64_t offset;

	size = rt_elf_place(elf, address, size, &offset);
	return size ? elf_getdata_rawchunk(elf, (int64_t)offset, size, type) : NULL;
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

/* Two builds can have one id, as when the linker is given it. Their code seldom has one size. */
static bool is_wanted(int fd, Elf *elf, const struct wanted *wanted)
{
	struct rt_build_id id = build_id_of(elf);
	GElf_Shdr header;

	if (!elf || (wanted->section && !rt_elf_find_section(elf, wanted->section, &header)))
		return false;
	if (wanted->text.sh_size && rt_elf_find_section(elf, ".text", &header) &&
	    header.sh_size != wanted->text.sh_size)
		return false;
	if (wanted->build_id.size && id.size)
		return !memcmp(&id, &wanted->build_id, sizeof(id));
	return wanted->link && has_checksum(fd, wanted->checksum);
}

static int try_path(int root, const char *path, const struct wanted *wanted)
{
	int fd = rt_file_open(root, path, 0, &(struct stat){ 0 });
	Elf *elf = rt_elf_begin(fd);
	bool found = is_wanted(fd, elf, wanted);

	elf_end(elf);
	if (fd < 0 || found)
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

int rt_elf_open_debug_with(Elf *elf, int root, const char *path, const char *section)
{
	struct wanted wanted = { .build_id = build_id_of(elf), .section = section };
	int fd;

	if (!rt_elf_find_section(elf, ".text", &wanted.text))
		wanted.text.sh_size = 0;
	wanted.link = dwelf_elf_gnu_debuglink(elf, &wanted.checksum);
	fd = search(root, path, &wanted);
	return fd < 0 && root >= 0 ? search(-1, path, &wanted) : fd;
}

int rt_elf_open_debug(Elf *elf, int root, const char *path)
{
	return rt_elf_open_debug_with(elf, root, path, NULL);
}

bool rt_elf_unpack(Elf *elf, const char *section, size_t limit, struct rt_buffer *bytes)
{
	size_t head = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
	GElf_Shdr header;
	Elf_Scn *found = rt_elf_find_section(elf, section, &header);
	Elf_Data *data = found && header.sh_size <= limit ? elf_getdata(found, NULL) : NULL;
	GElf_Chdr packed;
	uint8_t *out;

	if (!data || !data->d_buf)
		return false;
	if (!(header.sh_flags & SHF_COMPRESSED)) {
		rt_put(bytes, data->d_buf, data->d_size);
		return !bytes->failed;
	}
	if (!gelf_getchdr(found, &packed) || packed.ch_size > limit ||
	    !(out = rt_buffer_extend(bytes, packed.ch_size)))
		return false;
	if (packed.ch_type == ZSTD_SECTION)
		return ZSTD_decompress(out, packed.ch_size, (char *)data->d_buf + head,
				       data->d_size - head) == packed.ch_size;
	return uncompress(out, &(uLongf){ packed.ch_size }, (Bytef *)data->d_buf + head,
			  data->d_size - head) == Z_OK;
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
