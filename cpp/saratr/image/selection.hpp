// The largest few of many values that are not negative. Such floats order as their bit patterns do, so all
// the work is on integers, which compilers vectorise.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "saratr/runtime/types.hpp"

namespace saratr {
namespace detail {

template <class T>
using Bits = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;

template <class T>
Bits<T> bits_of(T value) {
  return std::bit_cast<Bits<T>>(value) & std::numeric_limits<Bits<T>>::max();  // -0 is 0
}

// The rank-th largest of a few values is the smallest that fewer than `rank` others exceed.
template <int Size, class T>
Bits<T> select_by_counting(const T* values, Index n, Index rank) {
  Bits<T> padded[Size] = {}, larger[Size] = {}, least = std::numeric_limits<Bits<T>>::max();
  for (Index i = 0; i < n; ++i) padded[i] = bits_of(values[i]);
  for (Index i = 0; i < n; ++i) {
#pragma omp simd
    for (int j = 0; j < Size; ++j) larger[j] += padded[i] > padded[j];
  }
  for (int j = 0; j < Size; ++j)
    least = std::min(
        least, padded[j] | (-Bits<T>(larger[j] >= Bits<T>(rank)) & std::numeric_limits<Bits<T>>::max()));
  return least;
}

// The rank-th largest, by bisection on its bits.
template <class T>
Bits<T> select(const T* values, Index n, Index rank) {
  if (n <= 32) return select_by_counting<32>(values, n, rank);
  constexpr Bits<T> largest = std::numeric_limits<Bits<T>>::max();
  // Invariant: `reached` >= rank values are >= low, and `above` < rank of them are > high.
  Bits<T> low = 0, high = largest;
  Index above = 0, reached = n;
  for (bool has_gap = true; low < high;) {
    if (has_gap) {  // move both bounds in to the nearest values, which ends the search among ties
      Bits<T> least = largest, most = 0;
      for (Index i = 0; i < n; ++i) {
        const Bits<T> bits = bits_of(values[i]);
        least = std::min(least, bits | (-Bits<T>(bits < low) & largest));
        most = std::max(most, bits & -Bits<T>(bits <= high));
      }
      low = least, high = most, has_gap = false;
      continue;
    }
    const Bits<T> middle = high - (high - low) / 2;
    Bits<T> count = 0;
    for (Index i = 0; i < n; ++i) count += bits_of(values[i]) >= middle;
    has_gap = count == reached || count == above;
    if (count >= rank) {
      low = middle, reached = count;
    } else {
      high = middle - 1, above = count;
    }
    has_gap |= reached - above == 1;
  }
  return low;
}

}  // namespace detail

// Finds the largest values, and keeps its scratch between calls.
//
// The values are dealt into piles. The rank-th largest of the piles' maxima is a lower bound, so only the
// piles that reach it are looked at again.
template <class T>
class Selector {
 public:
  // The rank-th largest, from 1.
  T nth_largest(const T* values, Index n, Index rank) {
    if (!narrow(values, n, rank)) return std::bit_cast<T>(detail::select(values, n, rank));
    return std::bit_cast<T>(detail::select(candidates_.data(), found_, rank));
  }

  // Writes the places of the `count` largest, in order. Of those that tie for last, the final ones go.
  void largest(const T* values, Index n, Index count, std::int64_t* places_out) {
    if (!narrow(values, n, count)) {
      make_room(n);
      std::iota(places_.begin(), places_.begin() + n, 0);
      std::copy_n(values, found_ = n, candidates_.begin());
    }
    const auto bound = found_ > count ? detail::select(candidates_.data(), found_, count) : -1;
    Index ties = count, kept = 0;
    for (Index i = 0; i < found_; ++i) ties -= detail::bits_of(candidates_[i]) > bound;
    for (Index i = 0; i < found_; ++i) {
      const auto bits = detail::bits_of(candidates_[i]);
      ties -= bits == bound;
      places_[kept] = places_[i];
      kept += (bits > bound) | ((bits == bound) & (ties >= 0));
    }
    std::copy_n(places_.begin(), kept, places_out);
  }

 private:
  // Gathers some values, in order, among which are the `rank` largest. False if they would be too many.
  bool narrow(const T* values, Index n, Index rank) {
    const Index piles = round_up(Index(0.55 * std::sqrt(double(n) * rank)) + 1, 16);
    if (piles < 2 * rank || n < 3 * piles) return false;

    maxima_.setZero(piles);
    T* const maxima = maxima_.data();
    for (Index start = 0; start < n; start += piles) {
      const Index size = std::min(piles, n - start);
#pragma omp simd
      for (Index j = 0; j < size; ++j)
        maxima[j] =
            std::bit_cast<T>(std::max(detail::bits_of(maxima[j]), detail::bits_of(values[start + j])));
    }
    const auto bound = detail::select(maxima, piles, rank);
    high_piles_.resize(piles);
    Index high = 0, found = 0;
    for (Index j = 0; j < piles; ++j) {
      high_piles_[high] = j;
      high += detail::bits_of(maxima[j]) >= bound;
    }
    make_room(high * ceil_div(n, piles));
    for (Index start = 0; start < n; start += piles) {
      while (high > 0 && start + high_piles_[high - 1] >= n) --high;
      for (Index k = 0; k < high; ++k) {
        const Index at = places_[found] = start + high_piles_[k];
        found += detail::bits_of(values[at]) >= bound;
      }
    }
    for (Index i = 0; i < found; ++i) candidates_[i] = values[places_[i]];
    found_ = found;
    return true;
  }

  void make_room(Index size) {
    if (places_.size() < size) places_.resize(size), candidates_.resize(size);
  }

  Array<T> maxima_, candidates_;
  Indices high_piles_, places_;
  Index found_ = 0;
};

// The rank-th largest (from 1) of n values that are not negative.
template <class T>
T nth_largest(const T* values, Index n, Index rank) {
  return Selector<T>().nth_largest(values, n, rank);
}

}  // namespace saratr
