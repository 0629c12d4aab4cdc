// The kernels of the default method, its detector and the search for duplicates.
#include <fstream>

#include "measure.hpp"
#include "saratr/detect/candidates.hpp"
#include "saratr/detect/training.hpp"
#include "saratr/image/duplicates.hpp"
#include "saratr/robust/augmentation.hpp"
#include "saratr/robust/cues.hpp"
#include "saratr/robust/description.hpp"
#include "saratr/robust/matching.hpp"
#include "saratr/robust/regression.hpp"
#include "saratr/robust/whole_chip.hpp"

namespace saratr::bench {

constexpr Index kChips = 256, kChipSide = 128, kComponents = 256, kInducing = 3000;

// One stage's defaults, as settings.py wrote them.
NamedSettings settings_of(const std::string& wanted) {
  NamedSettings settings;
  std::ifstream file(SARATR_SETTINGS_FILE);
  std::string stage, name;
  for (double value; file >> stage >> name >> value;) {
    if (stage == wanted) settings.values[name] = value;
  }
  return settings;
}

// Rayleigh magnitudes with a median near 1.
Floats speckle(Index rows, Index columns) {
  return (-1.44f * Floats::Random(rows, columns).array().abs().max(1e-9f).log()).sqrt();
}

// Speckle with a bright target in the middle.
struct Chips {
  explicit Chips(Index count = kChips) : pixels(speckle(count * kChipSide, kChipSide)) {
    views.reserve(count);
    for (Index i = 0; i < count; ++i) {
      pixels.block(i * kChipSide + 54, 46, 20, 36) *= 6;
      views.emplace_back(pixels.middleRows(i * kChipSide, kChipSide));
    }
  }

  Floats pixels;
  std::vector<View<float>> views;
  Floats steps = Floats::Ones(kChips, 2);
};

struct Canvases {
  robust::CanvasSettings settings{settings_of("canvas")};
  Chips chips;
  Floats pixels = robust::make_canvases(chips.views, chips.steps, settings).first;
  Indices sources = Indices::LinSpaced(kChips, 0, kChips - 1);
  Floats maps = Eigen::RowVector4f(0.98f, 0.17f, -0.17f, 0.98f).replicate(kChips, 1);
};

void MakeCanvases(benchmark::State& state) {
  const Canvases c;
  measure_items(state, kChips, [&] { robust::make_canvases(c.chips.views, c.chips.steps, c.settings); });
}

void ClutterCues(benchmark::State& state) {
  const Chips chips;
  measure_items(state, kChips, [&] { robust::clutter_cues(chips.views); });
}

void Augment(benchmark::State& state) {
  const Canvases c;
  const robust::LayerSettings layers{settings_of("layers")};
  const Floats speckles = speckle(16, robust::kCopy * robust::kCopy);
  const robust::Augmentations copies{c.sources,
                                     c.maps,
                                     c.maps,
                                     Array<float>::Ones(kChips),
                                     Array<bool>::Constant(kChips, true),
                                     Floats(kChips, 0),
                                     Matrix<std::int64_t>::Zero(kChips, 3)};
  measure_items(state, kChips, [&] { robust::augment(c.pixels, copies, speckles, c.settings, layers); });
}

void Describe(benchmark::State& state) {
  const Canvases c;
  const robust::FeatureSettings features{settings_of("features")};
  measure_items(state, kChips, [&] {
    robust::describe(c.pixels, c.sources, c.maps, c.settings, features, true, true, false);
  });
}

// Against 550 templates of each class.
void MatchTemplates(benchmark::State& state) {
  constexpr Index run = 550;
  const NamedSettings experts = settings_of("experts");
  const robust::Shortlist shortlist{Indices::LinSpaced(kClasses, 0, run * (kClasses - 1)),
                                    experts.get<Index>("shortlist"),
                                    experts.get<Index>("shortlist_components")};
  const Floats pictures = samples(kChips, robust::kPicture * robust::kPicture),
               basis = samples(robust::kWindow * robust::kWindow, kComponents),
               templates = samples(run * kClasses, kComponents);
  measure_items(state, kChips, [&] {
    robust::match_templates(pictures, basis, templates, {2, 2}, shortlist, Matrix<bool>());
  });
}

void KernelExpansion(benchmark::State& state) {
  const Floats x = samples(kChips, kComponents), rows = samples(kInducing, kComponents),
               weights = samples(kInducing, kClasses);
  measure(state, 2.0 * kChips * kInducing * (kComponents + kClasses),
          [&] { robust::kernel_expansion<float>(x, rows, weights, kRbf); });
}

void AddGram(benchmark::State& state) {
  Floats features = samples(kInducing, 2048);
  Floats gram = Floats::Zero(kInducing, kInducing);
  measure(state, 1.0 * kInducing * features.size(), [&] { robust::add_gram<float>(gram, features); });
}

// A factorisation, and a triangular solve for each held-out sample.
void RegressOnFeatures(benchmark::State& state) {
  constexpr Index n = 1000, group = 5;
  const Floats gram = symmetric_kernel_matrix<float>(samples(kInducing, kFeatures), kRbf),
               features = 0.1f * samples(kInducing, n), moments = samples(kInducing, kClasses),
               y = samples(n, kClasses);
  const Indices starts = Indices::LinSpaced(n / group, 0, n - group);
  Floats factor, scratch;
  measure(state, (kInducing / 3.0 + n) * kInducing * kInducing,
          [&] { robust::regress_on_features<float>(factor = gram, moments, scratch = features, y, starts); });
}

void WholeViews(benchmark::State& state) {
  const Chips chips;
  const NamedSettings settings = settings_of("whole_chip");
  measure_items(state, kChips, [&] { robust::whole_views(chips.views, chips.steps, settings); });
}

// The argument is the order of the transform.
void Scattering(benchmark::State& state) {
  const Floats views = speckle(kChips, scattering::kSide * scattering::kSide);
  const NamedSettings settings = settings_of("whole_chip");
  measure_items(state, kChips, [&] { scattering::scatter(views, state.range(0) == 2, settings); });
}

void Fingerprints(benchmark::State& state) {
  const Chips chips;
  measure_items(state, kChips, [&] { speckle_fingerprints<float>(chips.views); });
}

void MatchFingerprints(benchmark::State& state) {
  const auto prints = speckle_fingerprints<float>(Chips(kSamples).views);
  measure_items(state, kSamples, [&] { match_fingerprints(prints.first, prints.second); });
}

constexpr Index kImageSide = 2048, kWindows = 1024, kPyramidLevels = 6;

void BuildPyramid(benchmark::State& state) {
  const Floats image = speckle(kImageSide, kImageSide);
  measure_items(state, image.size(), [&] { detect::Pyramid(image, kPyramidLevels); });
}

void FindPeaks(benchmark::State& state) {
  const Floats level = speckle(kImageSide, kImageSide);
  const NamedSettings settings = settings_of("candidates");
  const detect::Cfar cfar{settings.get<Index>("guard"), settings.get("spread_floor"),
                          settings.get("min_contrast")};
  measure_items(state, level.size(),
                [&] { detect::find_peaks(level, {0, 0, kImageSide, kImageSide}, cfar); });
}

// A network of the scoring one's shape, and windows of a vehicle's size all over an image.
struct Search {
  Search() {
    windows.middleCols(detect::kCentre, 2) =
        (Matrix<double>::Random(kWindows, 2).array() + 1) * (kImageSide / 2);
    windows.middleCols(detect::kExtents, 2).setConstant(50);
    windows.middleCols(detect::kExtents + 2, 2).setConstant(110);
  }

  static Floats weights(Index taps, Index channels) {
    return 0.1f * Floats::Random(taps + detect::kFacts, channels);
  }

  detect::Pyramid pyramid{speckle(kImageSide, kImageSide), kPyramidLevels};
  detect::Network network{24,
                          0.05f,
                          {{4, 2, 1}, {3, 2, 1}, {3, 2, 1}, {3, 1, 0}, {1, 1, 0}},
                          {weights(16 * detect::kViews, 16), weights(9 * 16, 32), weights(9 * 32, 48),
                           weights(9 * 48, 72), weights(72, detect::kOutputs)}};
  Matrix<double> windows = Matrix<double>::Zero(kWindows, detect::kWindowColumns);
};

void ApplyNetwork(benchmark::State& state) {
  const Search search;
  measure_items(state, kWindows,
                [&] { detect::apply_network(search.network, {&search.pyramid}, search.windows); });
}

void TrainNetwork(benchmark::State& state) {
  constexpr Index batch = 128;
  const Search search;
  detect::Trainer trainer(search.network, {batch, 0.9f, 0.01f, 0.1f, 0.3f});
  const Floats targets = Floats::Random(kWindows, detect::kOutputs + 1).cwiseAbs();
  const std::vector<float> rates(kWindows / batch, 0.01f);
  measure_items(state, kWindows, [&] { trainer.train({&search.pyramid}, search.windows, targets, rates); });
}

BENCHMARK(MakeCanvases)->UseRealTime();
BENCHMARK(ClutterCues)->UseRealTime();
BENCHMARK(Augment)->UseRealTime();
BENCHMARK(Describe)->UseRealTime();
BENCHMARK(MatchTemplates)->UseRealTime();
BENCHMARK(KernelExpansion)->UseRealTime();
BENCHMARK(AddGram)->UseRealTime();
BENCHMARK(RegressOnFeatures)->UseRealTime();
BENCHMARK(WholeViews)->UseRealTime();
BENCHMARK(Scattering)->Arg(1)->Arg(2)->UseRealTime();
BENCHMARK(Fingerprints)->UseRealTime();
BENCHMARK(MatchFingerprints)->UseRealTime();
BENCHMARK(BuildPyramid)->UseRealTime();
BENCHMARK(FindPeaks)->UseRealTime();
BENCHMARK(ApplyNetwork)->UseRealTime();
BENCHMARK(TrainNetwork)->UseRealTime();

}  // namespace saratr::bench
