using System;
using System.Linq;

class Cases {
    static int Depth(int n) => n == 0 ? 0 : 1 + Depth(n - 1);

    static long[] Ones(int n) {
        var ones = new long[n];
        for (int i = 0; i < n; i++) ones[i] = 1;
        return ones;
    }

    static void Main() {
        var first = Console.ReadLine().Split().Select(int.Parse).ToArray();
        int n = first[1];
        switch (first[0]) {
        case 1: Console.WriteLine(Enumerable.Range(0, n).Sum(_ => long.Parse(Console.ReadLine()))); break;
        case 2: Console.WriteLine(Depth(n)); break;
        case 3: Console.WriteLine(Ones(n).Sum()); break;
        case 4: throw new Exception("on purpose");
        case 5: while (true) {}
        case 6: Console.WriteLine(Enumerable.Range(0, n).Select(_ => Ones(1000000)).ToList().Count); break;
        case 7: while (true) Console.WriteLine(new string('x', n));
        }
    }
}
