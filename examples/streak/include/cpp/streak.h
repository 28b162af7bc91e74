#include <vector>

// Returns the largest sum of one or more neighbouring values.
long long best_streak(const std::vector<int> &values);
