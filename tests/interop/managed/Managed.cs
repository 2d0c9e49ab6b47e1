// SPDX-License-Identifier: MIT
// A .NET program for our client to record. It says when its provider is turned on, and with what.
using System.Diagnostics.Tracing;
using System.Runtime.CompilerServices;

static class Managed
{
    static void Main(string[] args)
    {
        Console.WriteLine(Till.Log.Name);
        if (args is ["work"])
        {
            Work.Run();
            return;
        }
        for (long sum = 0; args is ["busy"];)
            sum = Minor(Major(sum));
        for (long id = 0; ; id++)
        {
            Till.Log.Sale(Price(id));
            Till.Log.Detail("Zoë");
            Thread.Sleep(1);
        }
    }

    // These two share the time 3 to 1.
    static long Major(long id) => Price(Price(Price(id)));
    static long Minor(long id) => Price(id);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Price(long id)
    {
        for (int i = 0; i < 300000; i++)
            id = id * 31 + i;
        return id;
    }
}

[EventSource(Name = "Till")]
sealed class Till : EventSource
{
    public static readonly Till Log = new();

    [Event(1, Keywords = Keywords.Money)]
    public void Sale(long cents) => WriteEvent(1, cents);

    [Event(2, Level = EventLevel.Verbose)]
    public void Detail(string text) => WriteEvent(2, text);

    protected override void OnEventCommand(EventCommandEventArgs command)
    {
        if (command.Command == EventCommand.Enable)
            Console.WriteLine(string.Join(" ", command.Arguments!.Select(pair => $"{pair.Key}={pair.Value}")));
    }

    public static class Keywords
    {
        public const EventKeywords Money = (EventKeywords)4;
    }
}
