#include <stdio.h>

int main(void) {
    long long number, factor = 2;
    if (scanf("%lld", &number) != 1) return 1;
    while (number % factor != 0) factor++;
    printf("%lld %lld\n", number / factor, factor);
}
