// What the checker, the validator and the interactor share. Like testlib.h, it takes seconds to compile.
#include <fstream>
#include <iostream>
#include <regex>
#include <string>

// Reports whether the output starts with the answer's numbers.
inline bool same_numbers(std::istream &output, std::istream &answer) {
    const std::regex number("0|[1-9][0-9]*");
    for (std::string got, want; answer >> want;) {
        if (!(output >> got) || !std::regex_match(got, number) || got != want) {
            std::cerr << "expected " << want << ", got " << got << "\n";
            return false;
        }
    }
    return true;
}
