// The kernels of the papers' methods.
#include "measure.hpp"
#include "saratr/image/monogenic.hpp"
#include "saratr/image/preprocessing.hpp"
#include "saratr/learn/embedding.hpp"
#include "saratr/learn/neighbours.hpp"
#include "saratr/learn/one_vs_one.hpp"

namespace saratr::bench {

void Product(benchmark::State& state) {
  const Floats x = samples(kSamples, kPixels);
  measure(state, 2.0 * kSamples * kSamples * kPixels, [&] { product<float>(x, x, Form::ABt); });
}

void KernelMatrix(benchmark::State& state) {
  const Floats x = samples(kSamples, kFeatures);
  measure(state, 1.0 * kSamples * kSamples * kFeatures, [&] { symmetric_kernel_matrix<float>(x, kRbf); });
}

void SignedLaplacian(benchmark::State& state) {
  const Floats x = samples(kSamples, kPixels);
  const Indices labels = Indices::NullaryExpr(kSamples, [](Index i) { return i % kClasses; });
  measure(state, 1.0 * kSamples * kSamples * kPixels,
          [&] { signed_laplacian<float>(x, labels, {1.2, 1.2, 1, 1, kSamples * kSamples}); });
}

SymmetricBlocks<float> kernel_blocks() {
  SymmetricBlocks<float> matrix(kSamples);
  for_each_kernel_block<float>(
      samples(kSamples, kFeatures), kRbf, [](auto&&...) {},
      [&](Index index, const Block&, const View<float>& values) { matrix.store(index, values); });
  return matrix;
}

void SymmetricProduct(benchmark::State& state) {
  const SymmetricBlocks<float> matrix = kernel_blocks();
  const Floats y = samples(kSamples, kKrylovBlock);
  measure(state, 2.0 * y.size() * kSamples, [&] { matrix.times(y); });
}

// Only the operator's products are counted, so the share shows what the rest of the solver costs.
void KrylovEigenpairs(benchmark::State& state) {
  const SymmetricBlocks<float> matrix = kernel_blocks();
  double flops = 0;
  const Operator<float> op{kSamples, [&](const View<float>& v) {
                             flops += 2.0 * v.size() * kSamples;
                             return transposed<float>(matrix.times(transposed<float>(v)));
                           }};
  krylov_eigenpairs(op, 80);
  measure(state, flops, [&] { krylov_eigenpairs(op, 80); });
}

void LargeCholesky(benchmark::State& state) {
  constexpr Index n = 5500;
  const Floats matrix = symmetric_kernel_matrix<float>(samples(n, kFeatures), kRbf);
  Floats copy;
  measure(state, double(n) * n * n / 3, [&] { cholesky<float>(copy = matrix); });
}

struct Pairs {
  Floats x = samples(kSamples, kFeatures),
         distances = symmetric_kernel_matrix<float>(x, {Kernel::Kind::sqeuclidean});
  Indices counts = Indices::Constant(kClasses, kSamples / kClasses);
  static constexpr Index count = kClasses * (kClasses - 1) / 2;
  static constexpr double size = 2.0 * kSamples / kClasses;
  Floats weights = Floats::Zero(count, kSamples);
  Floats factors = fit_pairs<float>(distances, counts, kRbf, weights).second;
};

// From the modes: a factorisation, its inverse, and the inverse's square, each n³/3.
void PairEvidence(benchmark::State& state) {
  Pairs pairs;
  measure(state, pairs.count * std::pow(pairs.size, 3),
          [&] { pair_evidence<float>(pairs.distances, pairs.counts, kRbf, pairs.weights); });
}

void PairVariances(benchmark::State& state) {
  const Pairs pairs;
  const Floats cross = symmetric_kernel_matrix<float>(pairs.x, kRbf);
  const Vector<float> prior = cross.diagonal();
  measure(state, pairs.count * pairs.size * pairs.size * kSamples,
          [&] { pair_variances<float>(cross, prior, pairs.counts, pairs.factors); });
}

void NearestNeighbours(benchmark::State& state) {
  const Floats x = samples(kSamples, 80), queries = samples(kSamples, 80);
  measure(state, 2.0 * kSamples * kSamples * 80, [&] { nearest_neighbours<float>(queries, x, 1); });
}

void Monogenic(benchmark::State& state) {
  const Floats chips = samples(kSamples, 64 * 64);
  measure_items(state, kSamples, [&] {
    monogenic_features<float, PolarMaps<float>>(chips, 64, {{12, 36, 108}, 0.28, 4, {0, 1, 2}, true});
  });
}

// Only the two Gaussian filters, of 17 and 25 taps each way, are counted.
void RemoveClutter(benchmark::State& state) {
  const Floats chips = Floats::Random(256, 96 * 96).cwiseAbs();
  measure(state, chips.size() * 2 * 2.0 * (17 + 25), [&] { remove_clutter<float>(chips, 96, 2.5, 0.25, 4); });
}

BENCHMARK(Product)->UseRealTime();
BENCHMARK(KernelMatrix)->UseRealTime();
BENCHMARK(SignedLaplacian)->UseRealTime();
BENCHMARK(SymmetricProduct)->UseRealTime();
BENCHMARK(KrylovEigenpairs)->UseRealTime();
BENCHMARK(LargeCholesky)->UseRealTime();
BENCHMARK(PairEvidence)->UseRealTime();
BENCHMARK(PairVariances)->UseRealTime();
BENCHMARK(NearestNeighbours)->UseRealTime();
BENCHMARK(Monogenic)->UseRealTime();
BENCHMARK(RemoveClutter)->UseRealTime();

}  // namespace saratr::bench
