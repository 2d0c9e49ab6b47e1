// SPDX-License-Identifier: MIT
// EventPipe WARM_UP EVENTS: writes the benchmark's event from a 20-frame stack, and prints the
// thread's CPU time in ns for the measured ones. The runtime takes a stack with every event.
using System.Diagnostics.Tracing;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

static class Program
{
    const int ThreadCpuClock = 3;

    [DllImport("libc")]
    static extern unsafe int clock_gettime(int clock, long* time);

    static unsafe long CpuTime()
    {
        long* time = stackalloc long[2];
        _ = clock_gettime(ThreadCpuClock, time);
        return time[0] * 1_000_000_000 + time[1];
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Nest(int depth, ulong events)
    {
        if (depth > 1)
            return Nest(depth - 1, events) + 1;
        long began = CpuTime();
        for (ulong i = 0; i < events; i++)
            Bench.Log.Pair(i, (uint)i);
        return CpuTime() - began;
    }

    // With Main and Pair, 20 frames.
    static void Main(string[] args)
    {
        Nest(18, ulong.Parse(args[0]));
        Console.WriteLine(Nest(18, ulong.Parse(args[1])));
    }
}

[EventSource(Name = "Bench")]
sealed class Bench : EventSource
{
    public static readonly Bench Log = new();

    [Event(1)]
    public unsafe void Pair(ulong id, uint value)
    {
        EventData* data = stackalloc EventData[2];
        data[0] = new EventData { DataPointer = (IntPtr)(&id), Size = sizeof(ulong) };
        data[1] = new EventData { DataPointer = (IntPtr)(&value), Size = sizeof(uint) };
        WriteEventCore(1, 2, data);
    }
}
