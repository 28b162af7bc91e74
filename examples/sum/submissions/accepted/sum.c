#include <stdio.h>

int main(void) {
    long long count, value, sum = 0;
    if (scanf("%lld", &count) != 1) return 1;
    while (count-- > 0 && scanf("%lld", &value) == 1) sum += value;
    printf("%lld\n", sum);
}
