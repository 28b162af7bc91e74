package workload

// Mapper is a C program that maps its stdin and seeks in it. It prints the size, and
// exits with 3 if stdin is no file.
const Mapper = `#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
int main(void) {
	long size = lseek(0, 0, SEEK_END);
	if (size < 0) return 3;
	if (size > 0) {
		volatile char *text = mmap(0, size, PROT_READ, MAP_SHARED, 0, 0);
		if (text == MAP_FAILED) return 4;
		for (long i = 0; i < size; i += 4096) text[i];
		if (mprotect((void *)text, size, PROT_READ | PROT_WRITE) == 0) return 5;
	}
	printf("%ld\n", size);
}`
