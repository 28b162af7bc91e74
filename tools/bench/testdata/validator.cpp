#include "testlib.h"

// Usage: validator INPUT ANSWER FEEDBACK_DIRECTORY <OUTPUT
int main(int, char **argv) {
    std::ifstream answer(argv[2]);
    return same_numbers(std::cin, answer) ? 42 : 43;
}
