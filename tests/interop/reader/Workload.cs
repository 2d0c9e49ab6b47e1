// SPDX-License-Identifier: MIT
// Threads that compute, allocate, throw and write events, as a small service would.
using System.Diagnostics;
using System.Diagnostics.Tracing;
using System.Runtime.CompilerServices;

static class Workload
{
    public static void Run(double seconds)
    {
        EventSource.SetCurrentThreadActivityId(new Guid("00112233-4455-6677-8899-aabbccddeeff"));
        Shop.Log.Write("Basket", new { Owner = new { Name = "Zoë", Age = 7 }, Total = 2.5 });
        Shop.Log.Opened(Guid.Empty, true, -3, new DateTime(2024, 2, 29, 1, 2, 3, DateTimeKind.Utc));
        Lists.Log.Prices([3, -1, 2]);
        try
        {
            throw new InvalidOperationException("sold out");
        }
        catch (InvalidOperationException)
        {
        }
        var threads = Enumerable.Range(0, 4).Select(_ => new Thread(() => Serve(seconds))).ToList();
        threads.ForEach(thread => thread.Start());
        threads.ForEach(thread => thread.Join());
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Serve(double seconds)
    {
        var watch = Stopwatch.StartNew();
        for (long id = 0; watch.Elapsed.TotalSeconds < seconds; id++)
            Route(id, (int)(id % 16));
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Route(long id, int depth)
    {
        if (depth > 0)
            return Route(id, depth - 1) + 1;
        int cents = Price(id);
        Shop.Log.Order(id, $"customer {id % 1000}");
        Shop.Log.Paid(id, cents);
        return cents;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Price(long id)
    {
        for (int i = 0; i < 20000; i++)
            id = id * 31 + i;
        return (int)id;
    }
}

[EventSource(Name = "Shop")]
sealed class Shop : EventSource
{
    public static readonly Shop Log = new();

    [Event(1)]
    public void Order(long id, string customer) => WriteEvent(1, id, customer);

    [Event(2)]
    public void Paid(long id, long cents) => WriteEvent(2, id, cents);

    [Event(3)]
    public void Opened(Guid till, bool early, short floor, DateTime at) =>
        WriteEvent(3, till, early, floor, at);
}

[EventSource(Name = "Lists")]
sealed class Lists() : EventSource(EventSourceSettings.EtwSelfDescribingEventFormat)
{
    public static readonly Lists Log = new();

    [Event(1)]
    public void Prices(int[] cents) => WriteEvent(1, (object)cents);
}
