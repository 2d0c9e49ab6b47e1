// SPDX-License-Identifier: MIT
#include "user/profiler/rows/kinds.h"

#include "user/protocol/profiler.h"

// clang-format off
#define FIELD(name, type) { name, type, 0 }
#define NUMBER(name) { name, NT_VARUINT, 0 }
#define TEXT(name) { name, NT_ARRAY, NT_UTF8_UNIT }
#define STRING(name) { name, NT_UTF16_STRING, 0 }

#define SCHEMA(provider_, stock_, name_, id_, ...) {					\
	.provider = (provider_), .stock = (stock_), .name = (name_), .id = (id_),	\
	.level = RINGTRACE_INFO, .fields = (const struct nt_field[]){ __VA_ARGS__ },	\
	.field_count = sizeof((struct nt_field[]){ __VA_ARGS__ }) / sizeof(struct nt_field) }
// clang-format on
#define SYSTEM(...) SCHEMA(NT_PROVIDER_SYSTEM, true, __VA_ARGS__)
#define VALUE(name, id) SCHEMA(NT_PROVIDER_VALUES, true, name, id, NUMBER("Value"))
/* No name ends in Start or Stop, which TraceEvent would take for an activity's. */
#define LIFE(...) SCHEMA(RT_PROVIDER_PROCESS, false, __VA_ARGS__)
#define MODULE(name, id)                                                                 \
	LIFE(name, id, STRING("Path"), STRING("BuildId"), FIELD("StartAddress", NT_U64), \
	     FIELD("EndAddress", NT_U64), FIELD("FileOffset", NT_U64))

static const struct nt_schema schemas[RT_ROW_LINES] = {
	[RT_ROW_EXISTING_PROCESS] =
		SYSTEM("ExistingProcess", NT_EXISTING_PROCESS, NUMBER("NamespaceId"), TEXT("Name"),
		       TEXT("NamespaceName")),
	[RT_ROW_STOCK_EXIT] = { .provider = NT_PROVIDER_SYSTEM,
				.name = "ProcessExit",
				.id = NT_PROCESS_EXIT,
				.level = RINGTRACE_INFO,
				.stock = true },
	[RT_ROW_METADATA] = SYSTEM("ProcessMappingMetadata", NT_PROCESS_MAPPING_METADATA,
				   NUMBER("Id"), TEXT("SymbolMetadata"), TEXT("VersionMetadata")),
	[RT_ROW_MAPPING] = SYSTEM("ProcessMapping", NT_PROCESS_MAPPING, NUMBER("Id"),
				  NUMBER("StartAddress"), NUMBER("EndAddress"),
				  NUMBER("FileOffset"), TEXT("FileName"), NUMBER("MetadataId")),
	[RT_ROW_SYMBOL] =
		SYSTEM("ProcessSymbol", NT_PROCESS_SYMBOL, NUMBER("Id"), NUMBER("MappingId"),
		       NUMBER("StartAddress"), NUMBER("EndAddress"), TEXT("Name")),
	[RT_ROW_CPU] = VALUE("cpu", 1),
	[RT_ROW_CSWITCH] = VALUE("cswitch", 2),
	[RT_ROW_THREAD_SAMPLE] =
		SCHEMA(NT_PROVIDER_SAMPLES, true, "ThreadSample", 0, FIELD("Type", NT_I32)),

	[RT_ROW_PROCESS_CREATE] = LIFE("ProcessCreate", 1, STRING("Name"), STRING("CommandLine"),
				       FIELD("ParentId", NT_U32), FIELD("Existing", NT_BOOL32)),
	[RT_ROW_EXEC] = LIFE("Exec", 2, STRING("Name"), STRING("CommandLine")),
	[RT_ROW_PROCESS_EXIT] = LIFE("ProcessExit", 3, STRING("Name")),
	[RT_ROW_THREAD_CREATE] =
		LIFE("ThreadCreate", 4, STRING("Name"), FIELD("Existing", NT_BOOL32)),
	[RT_ROW_THREAD_RENAME] = LIFE("ThreadRename", 5, STRING("Name")),
	[RT_ROW_THREAD_EXIT] = LIFE("ThreadExit", 6, STRING("Name")),
	[RT_ROW_MODULE_LOAD] = MODULE("ModuleLoad", 7),
	[RT_ROW_MODULE_UNLOAD] = MODULE("ModuleUnload", 8),
};

struct nt_schema rt_row_schema(enum rt_row_kind kind)
{
	return kind < RT_ROW_LINES ? schemas[kind] : nt_lines_schema(kind - RT_ROW_LINES);
}
