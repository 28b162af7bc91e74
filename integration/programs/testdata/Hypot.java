import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Scanner;
import java.util.concurrent.CompletableFuture;

public class Hypot {
    public static void main(String[] args) throws Exception {
        Scanner in = new Scanner(System.in);
        int a = in.nextInt(), b = in.nextInt();
        Path file = Files.createTempFile("é", ".txt");
        Files.writeString(file, "héllo " + CompletableFuture.supplyAsync(() -> (int) Math.hypot(a, b)).get());
        System.out.println(Files.readString(file));
        Files.delete(file);
    }
}
