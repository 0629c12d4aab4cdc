// A real two-dimensional Fourier transform of any size, as small matrix products.
//
// About its middle, each axis splits into an even half, made of cosines, and an odd half, made of sines. An
// image is then four quarters, one for each pair of parities, and each quarter transforms alone: half the
// work of a plain matrix DFT, with no complex numbers.
#pragma once

#include <array>
#include <numbers>

#include "saratr/linalg/product.hpp"

namespace saratr {

enum Parity { kEven, kOdd };

template <class T>
using Quarters = std::array<std::array<Matrix<T>, 2>, 2>;  // [row parity][column parity]

struct FoldedAxis {
  Index size, half, padded;

  FoldedAxis(Index size, Index unit) : size(size), half((size + 1) / 2), padded(round_up(half, unit)) {}

  // Cycles per pixel. No sine has frequency zero, so that slot holds the Nyquist sine of an even size.
  double frequency(int parity, Index slot) const {
    return parity == kOdd && slot == 0 && size % 2 == 0 ? 0.5 : double(slot) / size;
  }

  // (position, slot): each wave over the first half of the axis.
  Matrix<double> synthesis(int parity) const {
    Matrix<double> waves = Matrix<double>::Zero(padded, padded);
    for (Index at = 0; at < half; ++at) {
      for (Index slot = 0; slot < half; ++slot) {
        const double angle = 2 * std::numbers::pi * frequency(parity, slot) * (at - (size - 1) / 2.0);
        waves(at, slot) = parity == kEven ? std::cos(angle) : std::sin(angle);
      }
    }
    return waves;
  }

  // (slot, position): from sums or differences of mirrored pixels to each wave's coefficient.
  Matrix<double> analysis(int parity) const {
    Matrix<double> weights = synthesis(parity).transpose() * (2.0 / size);
    weights.row(0) /= 2;                       // the constant and the Nyquist wave have no negative frequency
    if (size % 2) weights.col(half - 1) /= 2;  // the middle pixel is its own mirror image
    return weights;
  }
};

namespace detail {

// Replaces c with the sums over k of c_k cos(π k (y + ½) / N), by B. G. Lee's recursion (1984).
// secants[N / 2 + y] is 1 / 2 cos(π (y + ½) / N).
template <int N, class T>
EIGEN_ALWAYS_INLINE void cosine_sums(Packet<T>* c_inout, const T* secants) {
  if constexpr (N > 1) {
    using namespace simd;
    Packet<T> even[N / 2], odd[N / 2];
    SARATR_UNROLL for (int k = 0; k < N / 2; ++k) {
      even[k] = c_inout[2 * k];
      odd[k] = k ? padd(c_inout[2 * k - 1], c_inout[2 * k + 1]) : c_inout[1];
    }
    cosine_sums<N / 2>(even, secants);
    cosine_sums<N / 2>(odd, secants);
    SARATR_UNROLL for (int y = 0; y < N / 2; ++y) {
      const Packet<T> secant = pset1<Packet<T>>(secants[N / 2 + y]);
      c_inout[y] = pmadd(secant, odd[y], even[y]);
      c_inout[N - 1 - y] = pnmadd(secant, odd[y], even[y]);
    }
  }
}

// The transpose of FoldedAxis::synthesis(Parity) times a square quarter, in N log N steps for each column.
// Counted from the middle, the sine of slot k is the cosine of slot N - k with alternating signs.
template <int N, int Parity, class T>
EIGEN_DONT_INLINE void fast_synthesis(const T* quarter, const T* secants, T* transposed_out) {
  using namespace simd;
  constexpr int lanes = kLanes<T>;
  for (int left = 0; left < N; left += lanes) {
    Packet<T> sums[N];
    SARATR_UNROLL for (int k = 0; k < N; ++k) sums[k] =
        ploadu<Packet<T>>(quarter + (Parity == kOdd ? (N - k) % N : k) * N + left);
    cosine_sums<N>(sums, secants);
    SARATR_UNROLL for (int top = 0; top < N; top += lanes) {
      PacketBlock<Packet<T>, lanes> block;
      SARATR_UNROLL for (int i = 0; i < lanes; ++i) {
        const int y = N - 1 - top - i;
        block.packet[i] = Parity == kOdd && y % 2 == 0 ? pnegate(sums[y]) : sums[y];
      }
      ptranspose(block);
      SARATR_UNROLL for (int i = 0; i < lanes; ++i)
          pstoreu(transposed_out + (left + i) * N + top, block.packet[i]);
    }
  }
}

}  // namespace detail

template <class T>
class FoldedDft {
 public:
  const FoldedAxis rows, columns;

  FoldedDft(Index height, Index width) : rows(height, kTileRows), columns(width, kLanes<T>) {
    for (int parity : {kEven, kOdd}) {
      forward_left_[parity] = rows.analysis(parity).cast<T>();
      forward_right_[parity] = columns.analysis(parity).transpose().cast<T>();
      inverse_left_[parity] = rows.synthesis(parity).cast<T>();
      inverse_right_[parity] = columns.synthesis(parity).transpose().cast<T>();
    }
    for (int n = 2; n <= kFastHalf; n *= 2) {
      for (int y = 0; y < n / 2; ++y)
        secants_[n / 2 + y] = T(0.5 / std::cos(std::numbers::pi * (y + 0.5) / n));
    }
  }

  Matrix<T> quarter() const { return Matrix<T>::Zero(rows.padded, columns.padded); }
  Quarters<T> quarters() const { return {{{quarter(), quarter()}, {quarter(), quarter()}}}; }

  // The spectrum of (image - offset) * gain.
  void forward(const View<T>& image,  // (height, width)
               T offset, T gain, Quarters<T>& spectrum_out, Matrix<T>& scratch) const {
    const Index half = columns.half, last = columns.size - 1;
    for (Index i = 0; i < rows.half; ++i) {
      const T *top = image.row(i).data(), *bottom = image.row(rows.size - 1 - i).data();
      T *even_even = &spectrum_out[kEven][kEven](i, 0), *even_odd = &spectrum_out[kEven][kOdd](i, 0);
      T *odd_even = &spectrum_out[kOdd][kEven](i, 0), *odd_odd = &spectrum_out[kOdd][kOdd](i, 0);
#ifdef __GNUC__
#pragma omp simd
#endif
      for (Index j = 0; j < half; ++j) {
        const T a = (top[j] - offset) * gain, b = (top[last - j] - offset) * gain;
        const T c = (bottom[j] - offset) * gain, d = (bottom[last - j] - offset) * gain;
        even_even[j] = (a + c) + (b + d);
        even_odd[j] = (a + c) - (b + d);
        odd_even[j] = (a - c) + (b - d);
        odd_odd[j] = (a - c) - (b - d);
      }
    }
    for (int p : {kEven, kOdd}) {
      for (int q : {kEven, kOdd})
        multiply_both_sides(forward_left_[p], spectrum_out[p][q], forward_right_[q], scratch);
    }
  }

  // Transforms one quarter of a spectrum, in place, into that part of the image's top left corner.
  void inverse(int row_parity, int column_parity, Matrix<T>& quarter_inout, Matrix<T>& scratch) const {
    if constexpr (std::is_same_v<T, float>) {
      if (rows.size == 2 * kFastHalf && columns.size == rows.size) {
        constexpr std::array synthesis{detail::fast_synthesis<kFastHalf, kEven, T>,
                                       detail::fast_synthesis<kFastHalf, kOdd, T>};
        synthesis[row_parity](quarter_inout.data(), secants_.data(), scratch.data());
        return synthesis[column_parity](scratch.data(), secants_.data(), quarter_inout.data());
      }
    }
    multiply_both_sides(inverse_left_[row_parity], quarter_inout, inverse_right_[column_parity], scratch);
  }

 private:
  static constexpr int kFastHalf = 32;  // of the default method's views, which get a fast cosine transform

  // middle = left * middle * right
  void multiply_both_sides(const Matrix<T>& left, Matrix<T>& middle_inout, const Matrix<T>& right,
                           Matrix<T>& scratch) const {
    multiply_padded(left, middle_inout, rows.half, scratch);
    multiply_padded(scratch, right, columns.half, middle_inout);
  }

  std::array<Matrix<T>, 2> forward_left_, forward_right_, inverse_left_, inverse_right_;
  std::array<T, kFastHalf> secants_{};
};

}  // namespace saratr
