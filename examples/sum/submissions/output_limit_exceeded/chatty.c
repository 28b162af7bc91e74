// Dumps its log for each number that it cannot read, for ever if there are none.
#include <stdio.h>

int main(void) {
    long long count, value, sum = 0;
    static char log[1 << 16];
    if (scanf("%lld", &count) != 1) return 1;
    do {
        if (scanf("%lld", &value) == 1) sum += value;
        else fwrite(log, 1, sizeof log, stdout);
    } while (--count != 0);
    printf("%lld\n", sum);
}
