#include <iostream>

#include "streak.h"

int main() {
    std::size_t count = 0;
    std::cin >> count;
    std::vector<int> values(count);
    for (int &value : values) std::cin >> value;
    std::cout << best_streak(values) << '\n';
}
