// SPDX-License-Identifier: MIT
using Microsoft.Diagnostics.Tracing;

// The heap graph that the CLR's parser finds in a trace.
static class Heap
{
    public static object Read(string path)
    {
        using var source = new EventPipeEventSource(path);
        Dictionary<ulong, string> types = [];
        List<object[]> marks = [], roots = [], nodes = [], moves = [];
        List<ulong> edges = [];

        source.Clr.GCStart += data => marks.Add([data.Count, data.Depth, $"{data.Reason}"]);
        source.Clr.GCStop += data => marks.Add([data.Count, data.Depth, nodes.Count]);
        source.Clr.TypeBulkType += data =>
            Each(data.Count, data.Values, type => types[type.TypeID] = type.TypeName);
        source.Clr.GCBulkRootEdge += data => Each(data.Count, data.Values, root =>
            roots.Add([root.RootedNodeAddress, $"{root.GCRootKind}", $"{root.GCRootFlag}"]));
        source.Clr.GCBulkNode += data => Each(data.Count, data.Values, node =>
            nodes.Add([node.Address, node.Size, node.TypeID, node.EdgeCount]));
        source.Clr.GCBulkEdge += data => Each(data.Count, data.Values, edge => edges.Add(edge.Target));
        source.Clr.GCBulkMovedObjectRanges += data => Each(data.Count, data.Values, range =>
            moves.Add([range.OldRangeBase, range.NewRangeBase, range.RangeLength]));
        source.Process();
        return new { marks, types, roots, nodes, edges, moves, lost = source.EventsLost };
    }

    static void Each<T>(int count, Func<int, T> value, Action<T> take)
    {
        for (int i = 0; i < count; i++)
            take(value(i));
    }
}
