#include <cstdio>

int main() {
    constexpr double pi = 3.14159265358979323846;
    double radius;
    if (std::scanf("%lf", &radius) != 1) return 1;
    std::printf("%.8e %.8e\n", pi * radius * radius, 2 * pi * radius);
}
