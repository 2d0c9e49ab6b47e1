// SPDX-License-Identifier: MIT
/* What kind of file this is, by its first bytes. */
#include "nettrace/read/state.h"

bool nt_refuse_version(struct nt_reader *reader, uint32_t version)
{
	if (version >= 3 && version <= NT_FORMAT_VERSION)
		return nt_reader_stop(reader, NT_REFUSED, 0, "the trace's header is damaged");
	return nt_reader_stop(reader, NT_REFUSED, 0,
			      "this is NetTrace %u, and ringtrace reads versions 3 to 6%s", version,
			      version > NT_FORMAT_VERSION ? "; try a newer ringtrace" : "");
}

static bool refuse_other_kind(struct nt_reader *reader, const void *start, size_t size)
{
	static const struct {
		const char *magic, *advice;
	} kinds[] = {
		{ "PK\3\4", "a zip archive; unzip it first" },
		{ "\x1f\x8b", "gzip data; pipe it in through zcat" },
		{ "\xfd\x37zXZ", "xz data; pipe it in through xzcat" },
		{ "PERFILE2", "a perf.data file; open it with 'perf report'" },
	};

	for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++)
		if (size >= strlen(kinds[i].magic) &&
		    !memcmp(start, kinds[i].magic, strlen(kinds[i].magic)))
			return nt_reader_stop(reader, NT_REFUSED, 0, "not a NetTrace file, but %s",
					      kinds[i].advice);
	return nt_reader_stop(reader, NT_REFUSED, 0, "not a NetTrace file");
}

/* Checks the rest of an old signature. The version comes later, with the first object. */
static bool read_old_signature(struct nt_reader *reader, const char *rest, size_t size)
{
	char found[sizeof(NT_MAGIC NT_OLD_SIGNATURE)];

	return nt_read_bytes(reader, found, size) &&
	       (!memcmp(found, rest, size) || refuse_other_kind(reader, "", 0));
}

bool nt_read_signature(struct nt_reader *reader)
{
	static const char netperf[] = NT_OLD_SIGNATURE, old[] = NT_MAGIC NT_OLD_SIGNATURE;
	struct {
		char magic[8];
		uint32_t reserved, major, minor;
	} start = { 0 };
	size_t size = nt_read_some(reader, &start, sizeof(start));

	if (!size)
		return nt_reader_stop(reader, NT_REFUSED, 0, "the file is empty");
	if (!memcmp(&start, netperf, size))
		return read_old_signature(reader, netperf + size, sizeof(netperf) - 1 - size);
	if (!memcmp(&start, old, size))
		return read_old_signature(reader, old + size, sizeof(old) - 1 - size);
	if (memcmp(start.magic, NT_MAGIC, sizeof(start.magic)) != 0 || start.reserved)
		return refuse_other_kind(reader, &start, size);
	if (size < sizeof(start))
		return nt_stop_at_cut(reader);
	if (start.major != NT_FORMAT_VERSION)
		return nt_refuse_version(reader, start.major);
	reader->header.version = start.major;
	return true;
}
