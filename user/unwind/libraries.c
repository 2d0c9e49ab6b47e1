// SPDX-License-Identifier: MIT
#include "user/unwind/libraries.h"

#include <string.h>
#include <sys/auxv.h>

#include "user/unwind/loaded.h"

#define HEAD_WORDS (sizeof(struct rt_library_note) / sizeof(__u64))

static bool is_noted(const __u64 *notes, size_t words, uint64_t address)
{
	const struct rt_library_note *note;

	for (size_t at = 0; at < words; at += HEAD_WORDS + note->name_words) {
		note = (const void *)(notes + at);
		if (address >= note->start && address < note->end)
			return true;
	}
	return false;
}

static size_t add_note(const struct rt_object *object, uint64_t address, __u64 *to, size_t room)
{
	const Elf64_Phdr *segment = rt_object_segment(object, address, PF_X);
	size_t words = strlen(object->name) / sizeof(__u64) + 1;
	struct rt_library_note *note = (void *)to;
	uint64_t mask = getauxval(AT_PAGESZ) - 1, start;

	if (!segment || HEAD_WORDS + words > room)
		return 0;
	start = object->bias + segment->p_vaddr;
	*note = (struct rt_library_note){ start & ~mask, (start + segment->p_filesz + mask) & ~mask,
					  segment->p_offset & ~mask, object->build_id, words };
	strncpy(note->name, object->name, words * sizeof(__u64));
	return HEAD_WORDS + words;
}

size_t rt_note_libraries(const __u64 *frames, size_t count, __u64 notes[RT_LIBRARY_NOTE_WORDS])
{
	struct rt_object object = { 0 };
	size_t words = 0;

	for (size_t i = 0; i < count; i++)
		if (frames[i] - object.start >= object.size && !is_noted(notes, words, frames[i]) &&
		    rt_object_find(&object, frames[i]) && object.identity != RT_PERMANENT)
			words += add_note(&object, frames[i], notes + words,
					  RT_LIBRARY_NOTE_WORDS - words);
	return words;
}
