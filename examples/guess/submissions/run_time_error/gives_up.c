// Crashes after one wrong guess. The validator then misses a guess, but second.
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    char reply[16];
    puts("500");
    fflush(stdout);
    if (scanf("%15s", reply) != 1 || reply[0] != 'c') abort();
}
