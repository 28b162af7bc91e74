#include "testlib.h"

// Usage: interactor INPUT OUTPUT ANSWER
int main(int, char **argv) {
    std::ifstream input(argv[1]), answer(argv[3]);
    std::cout << input.rdbuf() << std::flush;
    return same_numbers(std::cin, answer) ? 0 : 1;
}
