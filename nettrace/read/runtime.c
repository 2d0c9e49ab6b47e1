// SPDX-License-Identifier: MIT
/*
 * The names and layouts of the events of .NET's runtime, which its traces leave out. The names
 * are those that PerfView shows.
 */
#include "nettrace/clr.h"
#include "nettrace/read/state.h"

#define PRIVATE_PROVIDER "Microsoft-Windows-DotNETRuntimePrivate"

/* A field is NAME:TYPE, as type_of() reads it. Each '|' starts those that the next version adds. */
#define METHOD \
	"MethodID:q ModuleID:q MethodStartAddress:q MethodSize:u MethodToken:u MethodFlags:u MethodNamespace:s MethodName:s MethodSignature:s |ClrInstanceID:h |ReJITID:q"
#define MODULE \
	"ModuleID:q AssemblyID:q ModuleFlags:u Reserved1:u ModuleILPath:s ModuleNativePath:s |ClrInstanceID:h |ManagedPdbSignature:g ManagedPdbAge:u ManagedPdbBuildPath:s NativePdbSignature:g NativePdbAge:u NativePdbBuildPath:s |NativeBuildId:s"
#define DOMAIN_MODULE \
	"ModuleID:q AssemblyID:q AppDomainID:q ModuleFlags:u Reserved1:u ModuleILPath:s ModuleNativePath:s |ClrInstanceID:h"
#define ASSEMBLY \
	"|AssemblyID:q AppDomainID:q BindingID:q AssemblyFlags:u FullyQualifiedAssemblyName:s ClrInstanceID:h"
#define APP_DOMAIN \
	"AppDomainID:q AppDomainFlags:u AppDomainName:s |AppDomainIndex:u ClrInstanceID:h"
#define WORKERS "ActiveWorkerThreadCount:u RetiredWorkerThreadCount:u ClrInstanceID:h"
#define HANDLER "EntryEIP:q MethodID:q MethodName:s ClrInstanceID:h"
#define INSTANCE "|ClrInstanceID:h"
#define WORK "WorkID:p ClrInstanceID:h"
#define RUNTIME \
	"ClrInstanceID:h Sku:h BclMajorVersion:h BclMinorVersion:h BclBuildNumber:h BclQfeNumber:h VMMajorVersion:h VMMinorVersion:h VMBuildNumber:h VMQfeNumber:h StartupFlags:u StartupMode:b CommandLine:s ComObjectGuid:g RuntimeDllPath:s"

struct known {
	uint16_t id;
	const char *name; /* NULL ends a list */
	const char *layout;
};

static const struct known runtime_events[] = {
	{ 1, "GC/Start",
	  "|Count:u Depth:u Reason:u Type:u ClrInstanceID:h |ClientSequenceNumber:q" },
	{ 2, "GC/Stop", "|Count:u Depth:u ClrInstanceID:h" },
	{ 3, "GC/RestartEEStop", INSTANCE },
	{ 4, "GC/HeapStats",
	  "GenerationSize0:q TotalPromotedSize0:q GenerationSize1:q TotalPromotedSize1:q GenerationSize2:q TotalPromotedSize2:q GenerationSize3:q TotalPromotedSize3:q FinalizationPromotedSize:q FinalizationPromotedCount:q PinnedObjectCount:u SinkBlockCount:u GCHandleCount:u |ClrInstanceID:h |GenerationSize4:q TotalPromotedSize4:q" },
	{ 5, "GC/CreateSegment", NULL },
	{ 6, "GC/FreeSegment", NULL },
	{ 7, "GC/RestartEEStart", INSTANCE },
	{ 8, "GC/SuspendEEStop", INSTANCE },
	{ 9, "GC/SuspendEEStart", "|Reason:u Count:u ClrInstanceID:h" },
	{ 10, "GC/AllocationTick",
	  "AllocationAmount:u AllocationKind:u |ClrInstanceID:h |AllocationAmount64:q TypeID:p TypeName:s HeapIndex:u |Address:p |ObjectSize:q" },
	{ 11, "GC/CreateConcurrentThread", NULL },
	{ 12, "GC/TerminateConcurrentThread", NULL },
	{ 13, "GC/FinalizersStop", "Count:u |ClrInstanceID:h" },
	{ 14, "GC/FinalizersStart", INSTANCE },
	{ 15, "Type/BulkType", NULL },
	{ 16, "GC/BulkRootEdge", NULL },
	{ 17, "GC/BulkRootConditionalWeakTableElementEdge", NULL },
	{ 18, "GC/BulkNode", NULL },
	{ 19, "GC/BulkEdge", NULL },
	{ 20, "GC/SampledObjectAllocation", NULL },
	{ 21, "GC/BulkSurvivingObjectRanges", NULL },
	{ 22, "GC/BulkMovedObjectRanges", NULL },
	{ 23, "GC/GenerationRange", NULL },
	{ 29, "GC/FinalizeObject", NULL },
	{ 30, "GC/SetGCHandle", NULL },
	{ 31, "GC/DestoryGCHandle", NULL },
	{ 32, "GC/SampledObjectAllocation", NULL },
	{ 33, "GC/PinObjectAtGCTime", NULL },
	{ 35, "GC/Triggered", "Reason:u ClrInstanceID:h" },
	{ 36, "GC/BulkRootCCW", NULL },
	{ 37, "GC/BulkRCW", NULL },
	{ 38, "GC/BulkRootStaticVar", NULL },
	{ 44, "IOThreadCreation/Start", NULL },
	{ 45, "IOThreadCreation/Stop", NULL },
	{ 50, "ThreadPoolWorkerThread/Start", WORKERS },
	{ 51, "ThreadPoolWorkerThread/Stop", WORKERS },
	{ 54, "ThreadPoolWorkerThreadAdjustment/Sample", NULL },
	{ 55, "ThreadPoolWorkerThreadAdjustment/Adjustment", NULL },
	{ 56, "ThreadPoolWorkerThreadAdjustment/Stats", NULL },
	{ 57, "ThreadPoolWorkerThread/Wait", WORKERS },
	{ 58, "YieldProcessorMeasurement", NULL },
	{ 59, "ThreadPoolMinMaxThreads", NULL },
	{ 60, "ThreadPoolWorkingThreadCount/Start", NULL },
	{ 61, "ThreadPool/Enqueue", WORK },
	{ 62, "ThreadPool/Dequeue", WORK },
	{ 63, "ThreadPool/IOEnqueue", NULL },
	{ 64, "ThreadPool/IODequeue", NULL },
	{ 65, "ThreadPool/IOPack", NULL },
	{ 70, "Thread/Creating", NULL },
	{ 71, "Thread/Running", NULL },
	{ 72, "Method/MethodDetails", NULL },
	{ 73, "TypeLoad/Start", NULL },
	{ 74, "TypeLoad/Stop", NULL },
	{ 80, "Exception/Start",
	  "|ExceptionType:s ExceptionMessage:s ExceptionEIP:p ExceptionHRESULT:u ExceptionFlags:h ClrInstanceID:h" },
	{ 81, "Contention/Start",
	  "|ContentionFlags:b ClrInstanceID:h |LockID:p AssociatedObjectID:p LockOwnerThreadID:q" },
	{ 85, "AppDomainResourceManagement/ThreadCreated",
	  "ManagedThreadID:q AppDomainID:q Flags:u ManagedThreadIndex:u OSThreadID:u ClrInstanceID:h" },
	{ 86, "AppDomainResourceManagement/ThreadTerminated", NULL },
	{ 87, "AppDomainResourceManagement/DomainEnter", NULL },
	{ 88, "ILStub/StubGenerated", NULL },
	{ 90, "Contention/LockCreated", NULL },
	{ 91, "Contention/Stop", "ContentionFlags:b ClrInstanceID:h |DurationNs:d" },
	{ 141, "Method/Load", NULL },
	{ 142, "Method/Unload", NULL },
	{ 143, "Method/LoadVerbose", METHOD },
	{ 144, "Method/UnloadVerbose", METHOD },
	{ 145, "Method/JittingStarted",
	  "MethodID:q ModuleID:q MethodToken:u MethodILSize:u MethodNamespace:s MethodName:s MethodSignature:s |ClrInstanceID:h" },
	{ 146, "Method/MemoryAllocatedForJitCode", NULL },
	{ 151, "Loader/DomainModuleLoad", DOMAIN_MODULE },
	{ 152, "Loader/ModuleLoad", MODULE },
	{ 153, "Loader/ModuleUnload", MODULE },
	{ 154, "Loader/AssemblyLoad", ASSEMBLY },
	{ 155, "Loader/AssemblyUnload", ASSEMBLY },
	{ 156, "Loader/AppDomainLoad", APP_DOMAIN },
	{ 157, "Loader/AppDomainUnload", APP_DOMAIN },
	{ 159, "Method/R2RGetEntryPoint",
	  "MethodID:q MethodNamespace:s MethodName:s MethodSignature:s EntryPoint:q ClrInstanceID:h" },
	{ 160, "Method/R2RGetEntryPointStart", NULL },
	{ 185, "Method/InliningSucceeded", NULL },
	{ 187, "Runtime/Start", RUNTIME },
	{ 188, "Method/TailCallSucceeded", NULL },
	{ 190, "Method/ILToNativeMap", NULL },
	{ 191, "Method/TailCallFailed", NULL },
	{ 192, "Method/InliningFailed", NULL },
	{ 202, "GC/MarkWithType", NULL },
	{ 203, "GC/Join", NULL },
	{ 204, "GC/PerHeapHistory", NULL },
	{ 205, "GC/GlobalHeapHistory", NULL },
	{ 206, "GC/GenAwareBegin", NULL },
	{ 207, "GC/GenAwareEnd", NULL },
	{ 208, "GC/LOHCompact", NULL },
	{ 209, "GC/FitBucketInfo", NULL },
	{ 250, "ExceptionCatch/Start", HANDLER },
	{ 251, "ExceptionCatch/Stop", NULL },
	{ 252, "ExceptionFinally/Start", HANDLER },
	{ 253, "ExceptionFinally/Stop", NULL },
	{ 254, "ExceptionFilter/Start", HANDLER },
	{ 255, "ExceptionFilter/Stop", NULL },
	{ 256, "Exception/Stop", NULL },
	{ 280, "TieredCompilation/Settings", NULL },
	{ 281, "TieredCompilation/Pause", NULL },
	{ 282, "TieredCompilation/Resume", NULL },
	{ 283, "TieredCompilation/BackgroundJitStart", NULL },
	{ 284, "TieredCompilation/BackgroundJitStop", NULL },
	{ 290, "AssemblyLoader/Start", NULL },
	{ 291, "AssemblyLoader/Stop", NULL },
	{ 292, "AssemblyLoader/ResolutionAttempted", NULL },
	{ 293, "AssemblyLoader/AssemblyLoadContextResolvingHandlerInvoked", NULL },
	{ 294, "AssemblyLoader/AppDomainAssemblyResolveHandlerInvoked", NULL },
	{ 295, "AssemblyLoader/AssemblyLoadFromResolveHandlerInvoked", NULL },
	{ 296, "AssemblyLoader/KnownPathProbed", NULL },
	{ 300, "ExecutionCheckpoint/ExecutionCheckpoint", NULL },
	{ 301, "WaitHandleWait/Start", NULL },
	{ 302, "WaitHandleWait/Stop", NULL },
	{ 303, "AllocationSampling/AllocationSampled", NULL },
	{ 0 },
};

static const struct known rundown_events[] = {
	{ 10, "GC/SettingsRundown", NULL },
	{ 141, "Method/DCStart", NULL },
	{ 142, "Method/DCStop", NULL },
	{ 143, "Method/DCStartVerbose", METHOD },
	{ 144, "Method/DCStopVerbose", METHOD },
	{ 145, "Method/DCStartComplete", INSTANCE },
	{ 146, "Method/DCStopComplete", INSTANCE },
	{ 147, "Method/DCStartInit", INSTANCE },
	{ 148, "Method/DCStopInit", INSTANCE },
	{ 149, "Method/ILToNativeMapDCStart", NULL },
	{ 150, "Method/ILToNativeMapDCStop", NULL },
	{ 151, "Loader/DomainModuleDCStart", DOMAIN_MODULE },
	{ 152, "Loader/DomainModuleDCStop", DOMAIN_MODULE },
	{ 153, "Loader/ModuleDCStart", MODULE },
	{ 154, "Loader/ModuleDCStop", MODULE },
	{ 155, "Loader/AssemblyDCStart", ASSEMBLY },
	{ 156, "Loader/AssemblyDCStop", ASSEMBLY },
	{ 157, "Loader/AppDomainDCStart", APP_DOMAIN },
	{ 158, "Loader/AppDomainDCStop", APP_DOMAIN },
	{ 159, "Loader/ThreadDCStop", NULL },
	{ 187, "Runtime/Start", RUNTIME },
	{ 280, "TieredCompilationRundown/SettingsDCStart", NULL },
	{ 300, "ExecutionCheckpointRundown/ExecutionCheckpointDCEnd",
	  "ClrInstanceID:h Name:s Timestamp:q" },
	{ 0 },
};

static const struct known private_events[] = { { 199, "GC/PinPlugAtGCTime", NULL }, { 0 } };
static const struct known sample_events[] = { { 0, "ThreadSample", "Type:u" }, { 0 } };

static const struct known *find_known(const struct nt_read_schema *schema)
{
	static const struct {
		const char *name;
		const struct known *events;
	} providers[] = {
		{ NT_PROVIDER_CLR, runtime_events },
		{ NT_PROVIDER_CLR_RUNDOWN, rundown_events },
		{ PRIVATE_PROVIDER, private_events },
		{ NT_PROVIDER_SAMPLES, sample_events },
	};

	for (size_t i = 0; i < sizeof(providers) / sizeof(*providers); i++) {
		if (strcmp(schema->provider, providers[i].name) != 0)
			continue;
		for (const struct known *known = providers[i].events; known->name; known++)
			if (known->id == schema->id)
				return known;
	}
	return NULL;
}

static enum nt_naming naming_of(const struct nt_read_schema *schema)
{
	bool rundown = !strcmp(schema->provider, NT_PROVIDER_CLR_RUNDOWN);

	if (!strcmp(schema->provider, NT_PROVIDER_SYSTEM))
		return NT_NAMES_NATIVE;
	if (!strcmp(schema->provider, NT_PROVIDER_PIPE) && !strcmp(schema->name, "ProcessInfo"))
		return NT_NAMES_PROCESS;
	if (!strcmp(schema->provider, NT_PROVIDER_CODE) && schema->id == NT_CODE_LINE)
		return NT_NAMES_METHOD;
	if (!strcmp(schema->provider, NT_PROVIDER_CODE) && schema->id > NT_CODE_LINE)
		return NT_NAMES_LINES;
	if (!rundown && strcmp(schema->provider, NT_PROVIDER_CLR) != 0)
		return NT_NAMES_NOTHING;
	if (schema->id == NT_CLR_METHOD_LOAD || schema->id == NT_CLR_METHOD_UNLOAD)
		return NT_NAMES_METHOD;
	if (schema->id == 153 || schema->id == (rundown ? 154 : 152))
		return NT_NAMES_MODULE;
	return NT_NAMES_NOTHING;
}

static uint8_t type_of(char letter, unsigned pointer_size)
{
	static const uint8_t types[] = {
		['b'] = NT_U8,	['h'] = NT_U16,	 ['u'] = NT_U32,	 ['q'] = NT_U64,
		['d'] = NT_F64, ['g'] = NT_GUID, ['s'] = NT_UTF16_STRING
	};

	if (letter == 'p')
		return pointer_size == 8 ? NT_U64 : NT_U32;
	return types[(size_t)letter];
}

static bool supply_fields(struct nt_schema_parser *parser, const char *layout)
{
	struct nt_reader *reader = parser->reader;
	struct nt_read_field *payload = &parser->schema->payload, *fields;
	unsigned version = 0;

	for (const char *at = layout; *at && version <= parser->schema->version; at++) {
		version += *at == '|';
		payload->count += *at == ':';
	}
	payload->inner = fields = nt_add_fields(parser, payload->count);
	for (size_t i = 0; fields && i < payload->count; i++) {
		const char *name = layout + strspn(layout, " |"), *colon = strchr(name, ':');

		fields[i].name =
			nt_scope_text(reader, &reader->lasting, rt_cursor(name, colon - name));
		fields[i].type = type_of(colon[1], reader->header.pointer_size);
		if (!fields[i].name)
			return false;
		layout = colon + 2;
	}
	return fields != NULL;
}

/* Its arguments are an array, which version 4 could not describe. */
static void supply_diagnostic_source(struct nt_read_schema *schema)
{
	static const struct nt_read_field pair[] = { { .name = "Key", .type = NT_UTF16_STRING },
						     { .name = "Value", .type = NT_UTF16_STRING } },
					  argument = { NULL, NT_OBJECT, 2, pair },
					  fields[] = {
						  { .name = "SourceName", .type = NT_UTF16_STRING },
						  { .name = "EventName", .type = NT_UTF16_STRING },
						  { "Arguments", NT_ARRAY, 0, &argument }
					  };

	if (strcmp(schema->provider, "Microsoft-Diagnostics-DiagnosticSource") != 0 ||
	    (strcmp(schema->name, "Event") != 0 && !strstr(schema->name, "Activity")))
		return;
	schema->payload = (struct nt_read_field){ NULL, NT_OBJECT, 3, fields };
	schema->field_count = 6;
}

bool nt_complete_schema(struct nt_schema_parser *parser)
{
	struct nt_read_schema *schema = parser->schema;
	const struct known *known = *schema->name ? NULL : find_known(schema);

	schema->naming = naming_of(schema);
	if (!schema->payload.count)
		supply_diagnostic_source(schema);
	if (!known)
		return true;
	schema->name = known->name;
	if (!schema->opcode && (strstr(known->name, "/Start") || strstr(known->name, "/Stop")))
		schema->opcode = nt_opcode_by_name(known->name);
	schema->supplied = !schema->payload.count;
	return !schema->supplied || !known->layout || supply_fields(parser, known->layout);
}
