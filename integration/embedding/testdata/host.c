#include <stdio.h>

void RunGuest(void);

int main(void) {
	fputs("main runs\n", stderr);
	RunGuest();
	return 0;
}
