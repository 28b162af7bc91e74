#include <stdio.h>
#include <stdlib.h>

static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

int main(void) {
    int n, distinct = 0;
    if (scanf("%d", &n) != 1) return 1;
    int *a = malloc(n * sizeof *a);
    for (int i = 0; i < n; i++)
        if (scanf("%d", &a[i]) != 1) return 1;
    qsort(a, n, sizeof *a, compare);
    long long sum = 0;
    for (int i = 0; i < n; i++) {
        if (i > 0 && a[i] == a[i - 1]) continue;
        distinct++;
        sum = (sum + (long long)a[i] * distinct) % 1000000007;
    }
    printf("%d %lld\n", distinct, sum);
}
