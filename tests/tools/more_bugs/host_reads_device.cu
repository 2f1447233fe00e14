int main() {
  int *p;
  cudaMalloc(&p, 128);
  volatile int first = p[0];  // expect: host-access
}
