// Does not flush a second guess, so both sides wait until the wall time limit.
#include <stdio.h>

int main(void) {
    char reply[16];
    puts("1000");
    fflush(stdout);
    if (scanf("%15s", reply) != 1 || reply[0] == 'c') return 0;
    puts("500");
    return scanf("%15s", reply) != 1;
}
