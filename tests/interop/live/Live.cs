// SPDX-License-Identifier: MIT
// Live PID PROVIDER [KEY VALUE]...: starts a session, and prints each of its events as JSON the
// moment that TraceEvent dispatches it. Stops at the end of its input, and prints the lost count.
using System.Diagnostics;
using System.Diagnostics.Tracing;
using System.Text.Json;
using Microsoft.Diagnostics.NETCore.Client;
using Microsoft.Diagnostics.Tracing;

void Print(object value) => Console.WriteLine(JsonSerializer.Serialize(value));

var arguments = args[2..].Chunk(2).ToDictionary(pair => pair[0], pair => pair[1]);
var provider = new EventPipeProvider(args[1], EventLevel.Informational, 0x1, arguments);
using var session = new DiagnosticsClient(int.Parse(args[0])).StartEventPipeSession(provider);
using var source = new EventPipeEventSource(session.EventStream);

void PrintEvent(TraceEvent data) => Print(new
{
    dispatched_ns = Stopwatch.GetTimestamp(), // CLOCK_MONOTONIC
    @event = data.EventName,
    size = data.EventDataLength,
    fields = data.PayloadNames.ToDictionary(name => name, data.PayloadByName),
});

source.Dynamic.All += data =>
{
    if (data.ProviderName == provider.Name)
        PrintEvent(data);
};
var stopper = Task.Run(() =>
{
    Console.In.ReadToEnd();
    session.Stop();
});
source.Process();
stopper.Wait();
Print(new { lost = source.EventsLost });
