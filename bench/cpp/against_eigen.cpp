// Our product, Cholesky factorisation and eigensolver beside Eigen's. Eigen's last two have no threads, so
// each thread works alone on a problem of its own.
#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

#include "measure.hpp"
#include "saratr/linalg/cholesky.hpp"
#include "saratr/linalg/dense_eigen.hpp"
#include "saratr/robust/regression.hpp"

namespace saratr::bench {

enum class By { saratr, eigen };

// Times work(scratch), which does `flops` useful operations, on every thread.
template <class Work>
void measure_on_each_thread(benchmark::State& state, double flops, Work&& work) {
  std::vector<Floats> scratch(thread_count());
  const Index repeats = Index(std::ceil(1e7 / flops));  // so that starting the threads does not count
  measure(state, flops * repeats * scratch.size(), [&] {
    parallel_for(scratch.size(), [&](Index thread) {
      for (Index i = 0; i < repeats; ++i) {
        work(scratch[thread]);
        benchmark::DoNotOptimize(scratch[thread].data());
      }
    });
  });
}

// The arguments are the rows, the depth and the columns.
template <By by>
void SerialProduct(benchmark::State& state) {
  const Floats a = samples(state.range(0), state.range(1)), b = samples(state.range(1), state.range(2));
  measure_on_each_thread(state, 2.0 * a.size() * b.cols(), [&](Floats& c) {
    c.resize(a.rows(), b.cols());
    if constexpr (by == By::saratr) {
      multiply<float>(a, b, c);
    } else {
      c.noalias() = a * b;
    }
  });
}

// The Gram matrix's upper triangle, with the cost of rounding. The arguments are the rows and the depth.
template <By by>
void SerialGram(benchmark::State& state) {
  const Floats x = samples(state.range(0), state.range(1));
  measure_on_each_thread(state, 1.0 * x.size() * x.rows(), [&](Floats& gram) {
    gram.setZero(x.rows(), x.rows());
    if constexpr (by == By::saratr) {
      Floats features = x;
      robust::add_gram<float>(gram, features);
    } else {
      gram.selfadjointView<Eigen::Upper>().rankUpdate(x);
    }
  });
}

template <By by>
void SerialCholesky(benchmark::State& state) {
  const Index n = state.range(0);
  const Floats matrix = symmetric_kernel_matrix<float>(samples(n, kFeatures), kRbf);
  measure_on_each_thread(state, double(n) * n * n / 3, [&](Floats& factor) {
    factor = matrix;
    if constexpr (by == By::saratr) {
      cholesky<float>(factor);
    } else {
      Eigen::Ref<Eigen::MatrixXf> by_columns = Eigen::MatrixXf::Map(factor.data(), n, n);
      const Eigen::LLT<Eigen::Ref<Eigen::MatrixXf>> in_place(by_columns);
    }
  });
}

// The arguments are the order and the number of pairs wanted. Eigen can only find them all.
template <By by>
void SerialEigenpairs(benchmark::State& state) {
  const Index n = state.range(0), k = state.range(1);
  const Floats matrix = symmetric_kernel_matrix<float>(samples(n, kFeatures), kRbf);
  measure_on_each_thread(state, 4.0 / 3 * n * n * n + 2.0 * n * n * k, [&](Floats& vectors) {
    if constexpr (by == By::saratr) {
      vectors = dense_eigenpairs<float>(matrix, k).vectors;
    } else {
      vectors = Eigen::SelfAdjointEigenSolver<Eigen::MatrixXf>(matrix).eigenvectors().transpose();
    }
  });
}

#define SIDE_BY_SIDE(function, ...)                                    \
  BENCHMARK(function<By::saratr>)->Args({__VA_ARGS__})->UseRealTime(); \
  BENCHMARK(function<By::eigen>)->Args({__VA_ARGS__})->UseRealTime()

SIDE_BY_SIDE(SerialProduct, 32, 32, 32);
SIDE_BY_SIDE(SerialProduct, 16, 2750, 2750);
SIDE_BY_SIDE(SerialProduct, 2750, 2750, 16);
SIDE_BY_SIDE(SerialProduct, 1500, 1500, 1500);
SIDE_BY_SIDE(SerialGram, 2000, 2048);
SIDE_BY_SIDE(SerialCholesky, 30);
SIDE_BY_SIDE(SerialCholesky, 40);
SIDE_BY_SIDE(SerialCholesky, 550);
SIDE_BY_SIDE(SerialCholesky, 3000);
SIDE_BY_SIDE(SerialEigenpairs, 30, 10);
SIDE_BY_SIDE(SerialEigenpairs, 320, 116);
SIDE_BY_SIDE(SerialEigenpairs, 320, 320);

}  // namespace saratr::bench
