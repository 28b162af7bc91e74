import java.io.*

fun depth(n: Int): Int = if (n == 0) 0 else 1 + depth(n - 1)

fun main() {
    val input = StreamTokenizer(System.`in`.bufferedReader())
    fun next(): Int { input.nextToken(); return input.nval.toInt() }
    val case = next()
    val n = next()
    when (case) {
        1 -> println((1..n).fold(0L) { sum, _ -> sum + next() })
        2 -> println(depth(n))
        3 -> println(LongArray(n) { 1 }.sum())
        4 -> error("on purpose")
        5 -> while (true) {}
        6 -> println(List(n) { LongArray(1000000) { 1 } }.size)
        7 -> while (true) println("x".repeat(n))
    }
}
