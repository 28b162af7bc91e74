import java.io.*;
import java.util.*;

public class Main {
    public static void main(String[] args) throws IOException {
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        int n = Integer.parseInt(in.readLine().trim());
        StringTokenizer tokens = new StringTokenizer(in.readLine());
        Set<Integer> values = new TreeSet<>();
        for (int i = 0; i < n; i++) values.add(Integer.parseInt(tokens.nextToken()));
        long sum = 0, rank = 0;
        for (int x : values) sum = (sum + x * ++rank) % 1000000007;
        System.out.println(values.size() + " " + sum);
    }
}
