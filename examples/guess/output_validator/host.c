// Answers up to ten guesses at the number in the input file.
#include <stdio.h>

enum { ACCEPT = 42, REJECT = 43, GUESSES = 10 };

static int reject(const char *feedback, const char *reason) {
    char path[4096];
    snprintf(path, sizeof path, "%sjudgemessage.txt", feedback);
    FILE *message = fopen(path, "w");
    return message && fputs(reason, message) >= 0 && fclose(message) == 0 ? REJECT : 1;
}

int main(int argc, char **argv) {
    int secret, guess;
    FILE *input = argc >= 4 ? fopen(argv[1], "r") : NULL;
    if (!input || fscanf(input, "%d", &secret) != 1) return 1;
    for (int i = 0; i < GUESSES; i++) {
        if (scanf("%9d", &guess) != 1) return reject(argv[3], "a guess is missing");
        puts(guess < secret ? "higher" : guess > secret ? "lower" : "correct");
        fflush(stdout);
        if (guess == secret) return ACCEPT;
    }
    return reject(argv[3], "ten guesses were not enough");
}
