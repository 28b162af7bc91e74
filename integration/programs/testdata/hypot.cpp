#include <cmath>
#include <iostream>
#include <thread>

int main() {
	double a, b;
	std::cin >> a >> b;
	try {
		std::thread([&] { a = std::hypot(a, b); }).join();
		throw a;
	} catch (double length) {
		std::cout << "héllo " << length << '\n';
	}
}
