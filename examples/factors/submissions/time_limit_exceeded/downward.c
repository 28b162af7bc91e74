// Looks for the large factor first, which solves only the small group.
#include <stdio.h>

int main(void) {
    long long number;
    if (scanf("%lld", &number) != 1) return 1;
    long long factor = number / 2;
    while (number % factor != 0) factor--;
    printf("%lld %lld\n", factor, number / factor);
}
