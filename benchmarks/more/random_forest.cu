// Classification by a forest of uneven decision trees: each sample walks every tree's nodes to a
// leaf, and counts the votes in a local array.
#include "harness.h"

#define CLASSES 10

typedef struct {
  float threshold;
  int16_t feature, label;  // a leaf's feature is -1
  int left, right;
} Node;

__global__ void classify(int n, int features, int trees, GLOBAL const int* roots,
                         GLOBAL const Node* nodes, GLOBAL const float* samples,
                         GLOBAL int* labels) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int votes[CLASSES] = {0};
  for (int t = 0; t < trees; t++) {
    Node node = nodes[roots[t]];
    while (node.feature >= 0) {
      node = nodes[samples[i * features + node.feature] < node.threshold ? node.left : node.right];
    }
    votes[node.label]++;
  }
  int best = 0;
  for (int c = 1; c < CLASSES; c++) {
    if (votes[c] > votes[best]) best = c;
  }
  labels[i] = best;
}

#ifndef __OPENCL_VERSION__
// Adds a random subtree and returns the index of its root.
int grow(Bench& bench, std::vector<Node>& nodes, int features, int depth) {
  const auto r = bench.random<double>(4, 0, 1);
  Node node = {float(0.2 + 0.6 * r[0]), -1, int16_t(r[1] * CLASSES), 0, 0};
  if (depth < 3 || (depth < 12 && r[2] < 0.8)) {
    node.feature = int16_t(r[3] * features);
    node.left = grow(bench, nodes, features, depth + 1);
    node.right = grow(bench, nodes, features, depth + 1);
  }
  nodes.push_back(node);
  return int(nodes.size()) - 1;
}

int main(int argc, char** argv) {
  Bench bench("random_forest", argc, argv);
  const int n = bench.size(8000), features = 28, trees = 25;
  std::vector<Node> nodes;
  std::vector<int> roots(trees), want;
  for (int& root : roots) root = grow(bench, nodes, features, 0);
  const auto samples = bench.random<float>(n * features, 0, 1);
  Buffer<Node> d_nodes(nodes);
  Buffer<float> d_samples(samples);
  Buffer<int> d_roots(roots), d_labels(n);

  const int blocks = ceil_div(n, 256);
  bench.time([&] {
    LAUNCH(classify, blocks, 256, n, features, trees, d_roots, d_nodes, d_samples, d_labels);
  });

  for (int i = 0; i < n; i++) {
    int votes[CLASSES] = {};
    for (int at : roots) {
      while (nodes[at].feature >= 0) {
        const Node& node = nodes[at];
        at = samples[i * features + node.feature] < node.threshold ? node.left : node.right;
      }
      votes[nodes[at].label]++;
    }
    want.push_back(std::max_element(votes, votes + CLASSES) - votes);
  }
  bench.expect_equal(d_labels.read(), want);
  return bench.report();
}
#endif
