// SPDX-License-Identifier: MIT
// EventPipe SHAPE THREADS WARM_UP EVENTS RATE TIMED FRAMES: the load of ../load.c, through an
// EventSource, from a stack of FRAMES frames. The environment says whether stacks are taken.
using System.Diagnostics;
using System.Diagnostics.Tracing;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.Json;

static unsafe class Program
{
    const int Monotonic = 1, ProcessCpu = 2, ThreadCpu = 3, AbsoluteTime = 1;
    const long Second = 1_000_000_000;
    // Besides Nest: the thread's start, its lambda, Pace, Write, the event's method and three of
    // EventSource's. The last tier may inline some.
    const int OtherFrames = 8;
    const string Text = "GET /api/v1/orders/12345?full=1";

    static readonly byte[] Kilobyte = new byte[1024];
    static long shape, threads, rate, writerNs, allNs;
    static long[]? withEvent, withNothing;

    [DllImport("libc")]
    static extern int clock_gettime(int clock, long* time);

    [DllImport("libc")]
    static extern int clock_nanosleep(int clock, int flags, long* time, long* left);

    static long Now(int clock)
    {
        long* time = stackalloc long[2];
        _ = clock_gettime(clock, time);
        return time[0] * Second + time[1];
    }

    static void SleepUntil(long ns)
    {
        long* time = stackalloc long[] { ns / Second, ns % Second };
        _ = clock_nanosleep(Monotonic, AbsoluteTime, time, null);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Write(long first, long end)
    {
        for (long i = first; i < end; i++)
            if (shape == 0)
                Bench.Log.pair((ulong)i, (uint)i);
            else if (shape == 1)
                Bench.Log.text((ulong)i, Text);
            else
                Bench.Log.block((ulong)i, Kilobyte);
    }

    static void TimeEach(long first, long end)
    {
        for (long i = first; i < end; i++)
        {
            long early = Stopwatch.GetTimestamp(), before = Stopwatch.GetTimestamp();
            Write(i, i + 1);
            withEvent![i] = Stopwatch.GetTimestamp() - before;
            withNothing![i] = before - early;
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Pace(long index, long count)
    {
        long burst = Math.Clamp(rate / 100, 1, 10_000), began = Now(Monotonic), cpu = Now(ThreadCpu);
        long behind = threads > Environment.ProcessorCount ? burst * index / threads : 0;
        for (long done = 0; done < count; done += burst)
        {
            SleepUntil(began + (done + behind) * Second / rate);
            long before = Now(ThreadCpu);
            if (withEvent == null)
                Write(done, Math.Min(done + burst, count));
            else
                TimeEach(done, Math.Min(done + burst, count));
            Interlocked.Add(ref writerNs, Now(ThreadCpu) - before);
        }
        Interlocked.Add(ref allNs, Now(ThreadCpu) - cpu);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Nest(long depth, long index, long count)
    {
        if (depth > 1)
            return Nest(depth - 1, index, count) + 1;
        Pace(index, count);
        return 0;
    }

    static long[]? Percentiles()
    {
        if (withEvent == null || withNothing == null)
            return null;
        Array.Sort(withEvent);
        Array.Sort(withNothing);
        return [.. new[] { 0.5, 0.99, 0.999 }.Select(share =>
            withEvent[(int)(share * withEvent.Length)] - withNothing[withNothing.Length / 2])];
    }

    static void Main(string[] args)
    {
        long[] given = [.. args.Select(long.Parse)];
        (shape, threads, rate) = (given[0], given[1], given[4]);
        long warmUp = given[2], events = given[3], depth = given[6] - OtherFrames;
        var together = new Barrier((int)threads + 1);
        Thread[] writers = [.. Enumerable.Range(0, (int)threads).Select(index => new Thread(() =>
        {
            Nest(depth, index, warmUp);
            together.SignalAndWait();
            together.SignalAndWait();
            Nest(depth, index, events);
        }))];

        Array.ForEach(writers, writer => writer.Start());
        together.SignalAndWait();
        if (given[5] == 1)
            (withEvent, withNothing) = (new long[events], new long[events]);
        Thread.Sleep(150);
        writerNs = allNs = 0;
        long cpu = Now(ProcessCpu);
        together.SignalAndWait();
        Array.ForEach(writers, writer => writer.Join());
        Thread.Sleep(150);
        long behind = Now(ProcessCpu) - cpu - allNs;
        Console.WriteLine(JsonSerializer.Serialize(
            new { writer_ns = writerNs, behind_ns = behind, percentiles = Percentiles() }));
    }
}

// WriteEventCore is the quickest way that an EventSource has.
[EventSource(Name = "Bench")]
sealed unsafe class Bench : EventSource
{
    public static readonly Bench Log = new();

    static EventData Data(void* at, int size) => new() { DataPointer = (IntPtr)at, Size = size };

    [Event(1)]
    public void pair(ulong id, uint value)
    {
        EventData* data = stackalloc[] { Data(&id, sizeof(ulong)), Data(&value, sizeof(uint)) };
        WriteEventCore(1, 2, data);
    }

    [Event(2)]
    public void text(ulong id, string value)
    {
        fixed (char* at = value)
        {
            EventData* data = stackalloc[] { Data(&id, sizeof(ulong)), Data(at, 2 * value.Length + 2) };
            WriteEventCore(2, 2, data);
        }
    }

    [Event(3)]
    public void block(ulong id, byte[] value)
    {
        int size = value.Length;
        fixed (byte* at = value)
        {
            EventData* data = stackalloc[]
                { Data(&id, sizeof(ulong)), Data(&size, sizeof(int)), Data(at, size) };
            WriteEventCore(3, 3, data);
        }
    }
}
