// Counts one at a time whatever is left after a trillion.
#include <stdio.h>

int main(void) {
    long long count, value;
    volatile long long sum = 0;
    if (scanf("%lld", &count) != 1) return 1;
    while (count-- > 0 && scanf("%lld", &value) == 1) {
        for (int i = 0; i < 1000 && value >= 1000000000; i++, value -= 1000000000) sum += 1000000000;
        for (; value > 0; value--) sum++;
        for (; value < 0; value++) sum--;
    }
    printf("%lld\n", sum);
}
