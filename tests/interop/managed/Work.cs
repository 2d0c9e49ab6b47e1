// SPDX-License-Identifier: MIT
// Does what each line of its input says, and answers with a line.
using System.Diagnostics;
using System.Numerics;
using System.Runtime.CompilerServices;

static class Work
{
    const MethodImplOptions Kept = MethodImplOptions.NoInlining;
    static object? sink;
    static string stack = "";

    public static void Run()
    {
        while (Console.ReadLine() is string command)
        {
            Console.WriteLine(command switch
            {
                "shares" => Repeat(Shares),
                "library" => Repeat(Library),
                "throw" => Throw(),
                "allocate" => Allocate(),
                _ => stack,
            });
        }
    }

    // For a second of CPU time, however busy the machine is.
    [MethodImpl(Kept)]
    static string Repeat(Action action)
    {
        var end = Process.GetCurrentProcess().TotalProcessorTime + TimeSpan.FromSeconds(1);
        while (Process.GetCurrentProcess().TotalProcessorTime < end)
            action();
        return "done";
    }

    [MethodImpl(Kept)]
    static void Shares()
    {
        for (int i = 0; i < 50; i++)
            sink = Major(i) + Minor(i);
    }

    [MethodImpl(Kept)]
    static long Major(long id) => Spin(id, 300000) + 1;

    [MethodImpl(Kept)]
    static long Minor(long id) => Spin(id, 100000) + 1;

    // Its call gives it a frame in every tier.
    [MethodImpl(Kept)]
    static long Spin(long id, int rounds)
    {
        for (int i = 0; i < rounds; i++)
            id = id * 31 + i;
        if (rounds > 100000 && stack == "")
            stack = string.Join(" ", new StackTrace().GetFrames().Select(
                frame => $"{frame.GetMethod()!.DeclaringType}.{frame.GetMethod()!.Name}"));
        return id;
    }

    // Its assembly is precompiled, and is loaded only now.
    [MethodImpl(Kept)]
    static void Library() => sink = BigInteger.Pow(7, 40000).ToString();

    [MethodImpl(Kept)]
    static string Throw()
    {
        for (int i = 0; i < 100; i++)
        {
            try
            {
                Refuse();
            }
            catch (TimeoutException)
            {
            }
        }
        return "done";
    }

    [MethodImpl(Kept)]
    static void Refuse() => throw new TimeoutException();

    // 200 MB. Answers with the number of collections that it caused.
    [MethodImpl(Kept)]
    static string Allocate()
    {
        int before = GC.CollectionCount(0);
        for (int i = 0; i < 25000; i++)
            sink = new double[997];
        GC.Collect();
        return $"{GC.CollectionCount(0) - before}";
    }
}
