// Each mode puts the runtime in one awkward position. Run by test_faults.py.
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

__global__ void add(int* to, int amount) { atomicAdd(to, amount); }
__global__ void spin(volatile int* word) { while (true) ++*word; }
__global__ void say(int number) { printf("device %d\n", number); }
__device__ __noinline__ int descend(int depth) {
  volatile int frame[64];
  frame[depth & 63] = depth;
  return depth ? descend(depth - 1) + frame[depth & 63] : 0;
}
__global__ void recurse(int* to, int depth) { *to = descend(depth); }

int* counter;
long rounds;
void show(cudaError_t status) { printf("%s ", cudaGetErrorName(status)); }
void need(cudaError_t status) { if (status) show(status), exit(99); }
void start() { need(cudaMalloc(&counter, 4)), need(cudaMemset(counter, 0, 4)); }
int total() {
  int value;
  need(cudaMemcpy(&value, counter, 4, cudaMemcpyDeviceToHost));
  return value;
}
void in_threads(int count, void* (*work)(void*), size_t stack = 1 << 20) {
  pthread_t threads[8];
  pthread_attr_t attributes;
  pthread_attr_init(&attributes), pthread_attr_setstacksize(&attributes, stack);
  for (int i = 0; i < count; i++) pthread_create(threads + i, &attributes, work, 0);
  for (int i = 0; i < count; i++) pthread_join(threads[i], 0);
}
void in_background(void* (*work)(void*)) {
  pthread_t thread;
  pthread_create(&thread, 0, work, 0);
}
long kibibytes(const char* field) {
  char text[4096] = {};
  FILE* file = fopen("/proc/self/status", "r");
  fread(text, 1, sizeof text - 1, file), fclose(file);
  return atol(strstr(text, field) + strlen(field));
}

void plain() { start(), add<<<2, 32>>>(counter, 1), printf("%d", total()); }

void stack_overflow() {
  start(), recurse<<<4, 64>>>(counter, 1 << 20);
  show(cudaDeviceSynchronize());
}

void device_memory() {
  start();
  void* blocks[4096];
  int count = 0;
  while (count < 4096 && !cudaMalloc(blocks + count, 1L << 30)) count++;
  show(cudaGetLastError());
  show(cudaMallocHost(blocks + count, 1L << 40)), show(cudaMallocManaged(blocks + count, -1));
  while (count) need(cudaFree(blocks[--count]));
  add<<<2, 32>>>(counter, 1), printf("%d", total());
}

void host_memory() {
  start(), add<<<2, 32>>>(counter, 1), total();
  rlimit before, none;
  getrlimit(RLIMIT_AS, &before), none = {0, before.rlim_max}, setrlimit(RLIMIT_AS, &none);
  void* hoard = 0;
  for (size_t size = 1 << 20; size >= 8; size /= 2)
    while (void* block = malloc(size)) *(void**)block = hoard, hoard = block;
  cudaEvent_t event;
  cudaError_t status = cudaSuccess;
  for (int i = 0; i < 1000000 && !status; i++) status = cudaEventCreate(&event);
  setrlimit(RLIMIT_AS, &before);
  show(status), add<<<2, 32>>>(counter, 1), printf("%d", total());
}

void forks() {
  start();
  in_background([](void*) -> void* {
    for (void* block;;) need(cudaMalloc(&block, 64)), add<<<1, 1>>>(counter, 0), cudaFree(block);
  });
  int refused = 0;
  for (int i = 0, status; i < 20; i++) {
    add<<<1, 1>>>(counter, 1);
    if (!fork()) {
      alarm(20);
      void* block;
      add<<<1, 1>>>(counter, 1000);
      exit(!strcmp(cudaGetErrorName(cudaMalloc(&block, 4)), "cudaErrorInitializationError"));
    }
    wait(&status);
    if (status != 1 << 8) break;
    refused++;
  }
  printf("%d %d", refused, total());
}

void exit_while_running() {
  start(), spin<<<8, 32>>>(counter), usleep(20000), printf("leaving"), exit(42);
}

void exit_while_compiling() {
  start(), add<<<1, 1>>>(counter, 1), total();
  in_background([](void*) -> void* {
    for (int size = 0;; size++) recurse<<<1, dim3(1 + size % 32, 1 + getpid() % 32)>>>(counter, 0);
  });
  usleep(1000 * rounds), printf("leaving"), exit(42);
}

volatile sig_atomic_t ticks;
void signals() {
  struct sigaction action = {}, after;
  action.sa_handler = [](int) { ticks = 1; };  // without SA_RESTART
  for (int number = 1; number < 32; number++) sigaction(number, &action, 0);
  itimerval often = {{0, 500}, {0, 500}};
  setitimer(ITIMER_REAL, &often, 0);
  start();
  for (int i = 0; i < 200; i++) add<<<64, 37>>>(counter, 1), need(cudaDeviceSynchronize());
  for (int number = 1; number < 32; number++) {
    sigaction(number, 0, &after);
    if (after.sa_handler != action.sa_handler && number != SIGKILL && number != SIGSTOP)
      printf("lost %d ", number);
  }
  printf("%d %d", total(), ticks);
}

void order() {
  atexit([] { say<<<1, 1>>>(4), need(cudaDeviceSynchronize()), puts("host 5"); });
  puts("host 1"), say<<<1, 1>>>(2), cudaDeviceSynchronize(), puts("host 3"), exit(7);
}

void small_stack() {
  in_threads(1, [](void*) -> void* {
    start(), add<<<1, 59>>>(counter, 1), printf("%d ", total()), show(cudaFree(counter + 1));
    return 0;
  }, 1024 * rounds);
}

void fiber() {
  ucontext_t outside, inside;
  getcontext(&inside);
  inside.uc_link = &outside, inside.uc_stack.ss_size = 1024 * rounds;
  char* pages = (char*)mmap(0, 4096 + 1024 * rounds, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages, 4096, PROT_NONE), inside.uc_stack.ss_sp = pages + 4096;
  makecontext(&inside, [] { start(), add<<<1, 67>>>(counter, 1), printf("%d", total()); }, 0);
  swapcontext(&outside, &inside);
}

void closed_streams() {
  start();
  int saved = dup(1);
  close(0), close(1), close(2);
  say<<<1, 3>>>(1), add<<<1, 61>>>(counter, 1);
  int value = total();
  fflush(stdout), dprintf(saved, "%d", value);
}

// Prints how many KiB the process grew by, after a first pass has filled every pool.
void growth(void (*pass)()) {
  start();
  long whole = rounds;
  rounds = whole / 4, pass(), need(cudaDeviceSynchronize());
  long before = kibibytes("RssAnon:");
  rounds = whole, pass(), need(cudaDeviceSynchronize());
  printf("%ld", kibibytes("RssAnon:") - before);
}

void launches() {
  growth([] {
    in_threads(8, [](void*) -> void* {
      cudaStream_t stream;
      need(cudaStreamCreate(&stream));
      for (long i = 0; i < rounds / 8; i++) {
        void* block;
        need(cudaMalloc(&block, 1 + i % 3000));
        add<<<1, 1, 0, stream>>>(counter, 1);
        need(cudaFree(block));
      }
      need(cudaStreamDestroy(stream));
      return 0;
    });
  });
  printf(" %d", total());
}

void objects() {
  growth([] {
    for (long i = 0; i < rounds; i++) {
      cudaStream_t stream;
      cudaEvent_t event;
      cudaGraph_t graph;
      cudaGraphExec_t exec;
      void* block;
      need(cudaStreamCreate(&stream)), need(cudaEventCreate(&event));
      need(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
      add<<<1, 1, 0, stream>>>(counter, 1);
      need(cudaStreamEndCapture(stream, &graph)), need(cudaGraphInstantiate(&exec, graph, 0));
      need(cudaGraphLaunch(exec, stream)), need(cudaEventRecord(event, stream));
      need(cudaMallocAsync(&block, 100, stream)), need(cudaFreeAsync(block, stream));
      need(cudaMallocManaged(&block, 100)), need(cudaFree(block));
      need(cudaGraphExecDestroy(exec)), need(cudaGraphDestroy(graph));
      need(cudaEventDestroy(event)), need(cudaStreamDestroy(stream));
    }
  });
}

void short_threads() {
  growth([] {
    for (long i = 0; i < rounds; i++)
      in_threads(1, [](void*) -> void* {
        cudaSetDevice(0), add<<<1, 1, 0, cudaStreamPerThread>>>(counter, 1);
        need(cudaStreamSynchronize(cudaStreamPerThread));
        return 0;
      });
  });
}

void resets() {
  growth([] {
    for (long i = 0; i < rounds; i++) add<<<1, 1>>>(counter, 1), need(cudaDeviceReset()), start();
  });
}

void leak() { plain(), *(volatile char*)malloc(12345) = 0, fflush(stdout); }

int main(int count, char** words) {
  rounds = count > 2 ? atol(words[2]) : 0;
#define MODE(name) if (!strcmp(words[1], #name)) return name(), 0;
  MODE(plain) MODE(stack_overflow) MODE(device_memory) MODE(host_memory) MODE(forks)
  MODE(exit_while_running) MODE(exit_while_compiling) MODE(signals) MODE(order) MODE(small_stack)
  MODE(closed_streams) MODE(launches) MODE(objects) MODE(short_threads) MODE(resets) MODE(leak)
  MODE(fiber)
  return 98;
}
