// SPDX-License-Identifier: MIT
// Prints what TraceEvent finds in a trace, as JSON Lines: Reader direct|labels|tracelog FILE.
// The last line has the library's version, the lost count and the modules' build ids.
// Reader counts FILE... prints a line for each: its events by provider and id, and the lost count.
// Reader time FILE prints the events and their values, and the thread's CPU seconds that a pass over them
// takes once warm: without a look at their fields, and with.
// Reader heap FILE prints its heap graph.
// Reader work SECONDS gives the runtime something to trace.
using System.Collections;
using System.Reflection;
using System.Runtime.InteropServices;
using System.Text.Json;
using System.Text.Json.Serialization;
using Microsoft.Diagnostics.Tracing;
using Microsoft.Diagnostics.Tracing.Etlx;

var options = new JsonSerializerOptions
{
    NumberHandling = JsonNumberHandling.AllowNamedFloatingPointLiterals,
};
using var output = new StreamWriter(Console.OpenStandardOutput());

void Print(object value) => output.WriteLine(JsonSerializer.Serialize(value, options));

// The serializer would write bytes as Base64.
object? Plain(object? value) =>
    value is IEnumerable list and not string ? list.Cast<object>().ToArray() : value;

void PrintEvent(TraceEvent data, IEnumerable<string> stack, object? labels = null) => Print(new
{
    time_ms = data.TimeStampRelativeMSec,
    pid = data.ProcessID,
    tid = data.ThreadID,
    cpu = data.ProcessorNumber,
    provider = data.ProviderName,
    @event = data.EventName,
    fields = data.PayloadNames.Index().ToDictionary(
        field => field.Item, field => Plain(data.PayloadValue(field.Index))),
    stack,
    opcode = (int)data.Opcode,
    activity_id = data.ActivityID,
    related_activity_id = data.RelatedActivityID,
    labels,
});

IEnumerable<string> Names(TraceCallStack? frame)
{
    for (; frame != null; frame = frame.Caller)
        yield return frame.CodeAddress.FullMethodName;
}

// Neither version has a public way to the labels that are not activity ids.
object? Labels(EventPipeEventSource source)
{
    var list = typeof(EventPipeEventSource)
        .GetMethod("GetLastLabelList", BindingFlags.Instance | BindingFlags.NonPublic)!
        .Invoke(source, null);
    return ((IEnumerable<KeyValuePair<string, object>>)Property(list, "AllLabels")!).ToDictionary();
}

int ReadDirectly(string path, bool labels)
{
    using var source = new EventPipeEventSource(path);
    source.Dynamic.All += data => PrintEvent(data, [], labels ? Labels(source) : null);
    source.Process();
    return source.EventsLost;
}

// By reflection, as the older version has no such property.
object? Property(object? owner, string name) => owner?.GetType().GetProperty(name)?.GetValue(owner);

object?[] build_ids = [];

// The way of PerfView, and of dotnet-trace's report and convert.
int ReadThroughTraceLog(string path)
{
    using var log = new TraceLog(TraceLog.CreateFromEventPipeDataFile(path));
    foreach (var data in log.Events)
        PrintEvent(data, Names(data.CallStack()));
    build_ids = [.. log.ModuleFiles.Select(file => Property(Property(file, "ElfInfo"), "BuildId"))];
    return log.EventsLost;
}

void Count(string path)
{
    using var source = new EventPipeEventSource(path);
    var counts = new Dictionary<string, int>();
    // Only an event that has a subscriber knows its provider's name.
    source.Dynamic.All += _ => { };
    source.AllEvents += data =>
    {
        string key = $"{data.ProviderName}/{(int)data.ID}";
        counts[key] = counts.GetValueOrDefault(key) + 1;
    };
    source.Process();
    Print(new { counts, lost = source.EventsLost });
}

[DllImport("libc")]
static extern int clock_gettime(int clock, [Out] long[] time);

double CpuSeconds()
{
    const int ThreadCpuClock = 3;
    var time = new long[2];
    _ = clock_gettime(ThreadCpuClock, time);
    return time[0] + time[1] / 1e9;
}

(double, long, long) Pass(string path, bool fields)
{
    double began = CpuSeconds();
    using var source = new EventPipeEventSource(path);
    long events = 0, values = 0;
    source.AllEvents += _ => events++;
    if (fields)
        source.Dynamic.All += data =>
        {
            for (int i = 0; i < data.PayloadNames.Length; i++, values++)
                data.PayloadValue(i);
        };
    source.Process();
    return (CpuSeconds() - began, events, values);
}

// The first seconds are left to the compiler's tiers.
(double Seconds, long Events, long Values) BestPass(string path, bool fields)
{
    for (double began = CpuSeconds(); CpuSeconds() - began < 2;)
        Pass(path, fields);
    return Enumerable.Range(0, 3).Select(_ => Pass(path, fields)).Min();
}

void Time(string path)
{
    var (bare, events, _) = BestPass(path, false);
    var (fields, _, values) = BestPass(path, true);
    Print(new { events, values, seconds = new[] { bare, fields } });
}

switch (args[0])
{
    case "counts":
        Array.ForEach(args[1..], Count);
        return;
    case "heap":
        Print(Heap.Read(args[1]));
        return;
    case "time":
        Time(args[1]);
        return;
    case "work":
        Workload.Run(double.Parse(args[1], System.Globalization.CultureInfo.InvariantCulture));
        return;
}

int lost = args[0] == "tracelog" ? ReadThroughTraceLog(args[1]) : ReadDirectly(args[1], args[0] == "labels");
var version = typeof(TraceEvent).Assembly.GetName().Version!.ToString(3);
Print(new { version, lost, build_ids });
