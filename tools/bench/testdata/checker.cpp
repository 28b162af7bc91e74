#include "testlib.h"

// Usage: checker INPUT OUTPUT ANSWER
int main(int, char **argv) {
    std::ifstream output(argv[2]), answer(argv[3]);
    return same_numbers(output, answer) ? 0 : 1;
}
