// workload STEP VALUE [STEP VALUE...] uses exactly what it is told to, in order.
// It is C because a runtime would add threads, memory and signal handlers.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define IS(a, b) (strcmp(a, b) == 0)

// What each thread or child of the steps below burns.
enum { SHARE_MS = 100, MAX_THREADS = 16 };

static void need(int ok, const char *what) {
	if (!ok) {
		perror(what);
		_exit(1);
	}
}

// burn returns once the calling thread has used ms in all.
static void burn(long ms) {
	struct timespec used;
	do {
		for (volatile int i = 0; i < 20000; i++) {}
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	} while (used.tv_sec * 1000 + used.tv_nsec / 1000000 < ms);
}

static void *burn_share(void *unused) {
	burn(SHARE_MS);
	return unused;
}

static void threads(long n) {
	pthread_t all[MAX_THREADS];
	need(n <= MAX_THREADS, "too many threads");
	for (long i = 0; i < n; i++) need((errno = pthread_create(&all[i], NULL, burn_share, NULL)) == 0, "thread");
	for (long i = 0; i < n; i++) pthread_join(all[i], NULL);
}

static pid_t must_fork(void) {
	pid_t pid = fork();
	need(pid >= 0, "fork");
	return pid;
}

// children learns of their end from a pipe, so that it need not wait for them.
static void children(long n, int waited) {
	int ends[2];
	char byte;
	if (!waited) signal(SIGCHLD, SIG_IGN);
	need(pipe(ends) == 0, "pipe");
	for (long i = 0; i < n; i++) {
		if (must_fork() == 0) {
			burn(SHARE_MS);
			_exit(0);
		}
	}
	close(ends[1]);
	need(read(ends[0], &byte, 1) == 0, "read");
	while (waited && wait(NULL) > 0) {}
}

static char *touch(long mib) {
	char *memory = mmap(NULL, mib << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	need(memory != MAP_FAILED, "mmap");
	for (long i = 0; i < mib << 20; i += 4096) memory[i] = 1;
	return memory;
}

// swap_out prints how many KiB the kernel agreed to put in swap.
static void swap_out(long mib) {
	char line[256];
	need(madvise(touch(mib), mib << 20, MADV_PAGEOUT) == 0, "madvise");
	FILE *status = fopen("/proc/self/status", "r");
	need(status != NULL, "status");
	while (fgets(line, sizeof line, status))
		if (strncmp(line, "VmSwap:", 7) == 0) printf("%ld", atol(line + 7));
}

static void recurse(char *top, long kib) {
	volatile char frame[1024];
	frame[0] = 1;
	if (top - (char *)frame < kib << 10) recurse(top, kib);
	frame[1] = frame[0];
}

// emit writes every byte value, in a pattern that shifts so that a lost block shows.
static void emit(FILE *to, long n) {
	unsigned char block[4096];
	for (long done = 0; done < n; done += sizeof block) {
		for (long i = 0; i < (long)sizeof block; i++) block[i] = (done + i) + (done + i) / 251;
		fwrite(block, 1, n - done < (long)sizeof block ? n - done : (long)sizeof block, to);
	}
}

static void crash(const char *how) {
	volatile int zero = 0, one = 1;
	if (IS(how, "null")) *(volatile int *)(long)zero = 1;
	if (IS(how, "abort")) abort();
	if (IS(how, "divide")) zero = one / zero;
	if (IS(how, "trap")) __builtin_trap();
	if (IS(how, "bus")) *(volatile char *)mmap(NULL, 1, PROT_WRITE, MAP_SHARED, memfd_create("empty", 0), 0) = 1;
	need(0, "no crash");
}

static void drain(const char *path) {
	static char block[65536];
	long total = 0, n;
	int fd = open(path, O_RDONLY);
	need(fd >= 0, path);
	while ((n = read(fd, block, sizeof block)) > 0) total += n;
	printf("%ld", total);
}

static void print_cpus(void) {
	cpu_set_t set;
	memset(&set, 0xff, sizeof set);
	need(sched_setaffinity(0, sizeof set, &set) == 0 && sched_getaffinity(0, sizeof set, &set) == 0, "affinity");
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &set)) printf("%d ", cpu);
}

// linger leaves n children that outlast their parent, for ten minutes at most.
static void linger(long n) {
	for (long i = 0; i < n; i++) {
		if (must_fork() == 0) {
			setsid();
			signal(SIGTERM, SIG_IGN);
			signal(SIGHUP, SIG_IGN);
			sleep(600);
			_exit(0);
		}
	}
}

// hop keeps a child alive that changes its pid all the time.
static void hop(long times) {
	if (must_fork() != 0) return;
	while (times-- > 0)
		if (fork() > 0) _exit(0);
	_exit(0);
}

static void step(const char *name, char *text) {
	long n = atol(text);
	char here;
	if (IS(name, "exit")) exit(n);
	else if (IS(name, "say")) puts(text);
	else if (IS(name, "raise")) raise(n);
	else if (IS(name, "ignore")) signal(n, SIG_IGN);
	else if (IS(name, "crash")) crash(text);
	else if (IS(name, "sleep")) nanosleep(&(struct timespec){n / 1000, n % 1000 * 1000000}, NULL);
	else if (IS(name, "burn")) burn(n);
	else if (IS(name, "threads")) threads(n);
	else if (IS(name, "children")) children(n, 1);
	else if (IS(name, "unwaited")) children(n, 0);
	else if (IS(name, "linger")) linger(n);
	else if (IS(name, "hop")) hop(n);
	else if (IS(name, "touch")) touch(n);
	else if (IS(name, "swap")) swap_out(n);
	else if (IS(name, "recurse")) recurse(&here, n);
	else if (IS(name, "stdout")) emit(stdout, n);
	else if (IS(name, "stderr")) emit(stderr, n);
	else if (IS(name, "close")) close(n);
	else if (IS(name, "drain")) drain(text);
	else if (IS(name, "cpus")) print_cpus();
	else if (IS(name, "socket")) need(socket(n, SOCK_STREAM, 0) >= 0, "socket");
	else if (IS(name, "open")) for (int fd = 0; fd < n - 1;) need((fd = dup(0)) >= 0, "dup");
	// No call accepts these arguments, so nothing happens even with no filter.
	else if (IS(name, "call")) printf("%d", syscall(n, -1L, -1L, -1L, -1L, -1L, -1L) < 0 ? errno : 0);
	else if (IS(name, "child-touch")) {
		if (must_fork() == 0) _exit(!touch(n));
		wait(NULL);
	} else need(0, name);
	fflush(stdout);
}

int main(int argc, char **argv) {
	for (int i = 1; i + 1 < argc; i += 2) step(argv[i], argv[i + 1]);
	return 0;
}
