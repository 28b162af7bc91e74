#include <algorithm>
#include <vector>

long long best_streak(const std::vector<int> &values) {
    long long best = values[0], current = 0;
    for (int value : values) {
        current = std::max(current, 0LL) + value;
        best = std::max(best, current);
    }
    return best;
}
