// Sets up a table of 512 MiB for a number below -1.
#include <stdio.h>

static volatile char table[512 << 20];

int main(void) {
    long long count, value, sum = 0;
    if (scanf("%lld", &count) != 1) return 1;
    while (count-- > 0 && scanf("%lld", &value) == 1) {
        if (value < -1)
            for (size_t i = 0; i < sizeof table; i += 4096) table[i] = 1;
        sum += value;
    }
    printf("%lld\n", sum + table[1]);
}
