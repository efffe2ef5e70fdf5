// Which ops autocast runs in which dtype. The lists are those of PyTorch.

#include "modes.h"
#include "surefoot/tensor/map.h"

namespace surefoot::python {
namespace {

struct Mode {
  DeviceType device;
  DType low_precision;
  bool is_enabled = false;
};
constinit thread_local std::array modes{Mode{DeviceType::Cpu, DType::BFloat16},
                                        Mode{DeviceType::Cuda, DType::Float16}};

constexpr std::string_view kLow =
    " addbmm addmm baddbmm bmm conv1d conv2d conv3d conv_transpose1d conv_transpose2d"
    " conv_transpose3d inner linear matmul mm prelu scaled_dot_product_attention tensordot vecdot ";
constexpr std::string_view kFull =
    " binary_cross_entropy binary_cross_entropy_with_logits cdist cosine_embedding_loss"
    " cross_entropy ctc_loss grid_sample hinge_embedding_loss huber_loss kl_div l1_loss"
    " margin_ranking_loss mse_loss multi_margin_loss multilabel_margin_loss nanquantile nll_loss"
    " poisson_nll_loss polar prod quantile smooth_l1_loss soft_margin_loss triplet_margin_loss"
    " view_as_complex ";
constexpr std::string_view kFullOnCpu =
    " adaptive_avg_pool3d adaptive_max_pool3d avg_pool3d max_pool3d max_unpool1d max_unpool2d"
    " max_unpool3d trace ";
constexpr std::string_view kFullOnGpu =
    " acos asin cosh cosine_similarity cumprod cumsum dist erfinv exp expm1 group_norm interpolate"
    " layer_norm log log10 log1p log2 log_softmax logsumexp norm normalize pdist pow reciprocal"
    " renorm rms_norm rsqrt sinh softmax softmin softplus sum tan vector_norm ";
// These want operands of one dtype, which autocast would otherwise have taken from them.
constexpr std::string_view kWidest = " addmv bilinear cross dot index_copy lerp mv vdot ";

/// A global tensor's ops learn their dtypes on the meta device, which then stands for another.
constinit thread_local DeviceType meta_stands_for = DeviceType::Meta;

bool is_eligible(const Mode& mode, PyObject* object) {
  if (!is_tensor(object)) return false;
  const Tensor& tensor = unwrap(object);
  const DeviceType type = tensor.device().is_meta() ? meta_stands_for : tensor.device().type;
  return is_floating(tensor.dtype()) && tensor.dtype() != DType::Float64 && type == mode.device;
}

/// Of the eligible tensors, alone or in lists, in the order of the arguments.
SmallVector<DType, 8> dtypes_of(const Mode& mode, std::span<const Given> given) {
  SmallVector<DType, 8> dtypes;
  for (const Given& argument : given) {
    const bool many = is_list_or_tuple(argument.object);
    const std::span items(many ? PySequence_Fast_ITEMS(argument.object) : &argument.object,
                          many ? PySequence_Fast_GET_SIZE(argument.object) : 1);
    for (PyObject* item : items) {
      if (is_eligible(mode, item)) dtypes.push_back(unwrap(item).dtype());
    }
  }
  return dtypes;
}

/// Whether an einsum sums over a subscript that operands share, which makes it a matmul.
bool contracts(const Given& equation) {
  if (!PyUnicode_Check(equation.object)) return true;
  const std::string_view whole = Argument<std::string_view>::convert(&equation);
  const size_t arrow = std::min(whole.find("->"), whole.size());
  const std::string_view inputs = whole.substr(0, arrow);
  for (char letter = 'A'; letter <= 'z'; ++letter) {
    const size_t first = inputs.find(letter);
    if (first != std::string_view::npos && inputs.find(',', first) < inputs.rfind(letter) &&
        whole.find(letter, arrow) == std::string_view::npos) {
      return true;
    }
  }
  return false;
}

std::optional<DType> target_of(const Mode& mode, Autocast policy, std::span<const Given> given) {
  if (policy == Autocast::Einsum) policy = contracts(given[0]) ? Autocast::Low : Autocast::Widest;
  if (policy == Autocast::Low) return mode.low_precision;
  if (policy == Autocast::Full) return DType::Float32;
  const auto full_if = [](bool wanted) {
    return wanted ? std::optional(DType::Float32) : std::nullopt;
  };
  const bool on_cpu = mode.device == DeviceType::Cpu;
  if (policy == Autocast::FullOnCpu || policy == Autocast::FullOnGpu)
    return full_if(on_cpu == (policy == Autocast::FullOnCpu));
  if (policy == Autocast::Pad) {
    const std::string_view how = Argument<std::string_view>::convert(&given[2]);
    return full_if(on_cpu && (how == "reflect" || how == "replicate"));
  }
  const auto dtypes = dtypes_of(mode, given);
  if (dtypes.empty()) return std::nullopt;
  const bool alike = std::ranges::count(dtypes, dtypes[0]) == dtypes.size();
  return alike ? dtypes[0] : DType::Float32;
}

nb::object cast_if_eligible(const Mode& mode, PyObject* object, DType dtype) {
  return is_eligible(mode, object) ? wrap(cast(unwrap(object), dtype)) : nb::borrow(object);
}

void apply(const Mode& mode, Autocast policy, std::span<Given> given, Replacements& owned) {
  const std::optional<DType> dtype = target_of(mode, policy, given);
  if (!dtype) return;
  for (Given& argument : given) {
    if (!is_list_or_tuple(argument.object)) {
      argument.object = owned.emplace_back(cast_if_eligible(mode, argument.object, *dtype)).ptr();
    } else if (!dtypes_of(mode, {&argument, 1}).empty()) {
      nb::list items;
      for (const nb::handle item : checked(PySequence_Tuple(argument.object)))
        items.append(cast_if_eligible(mode, item.ptr(), *dtype));
      argument.object = owned.emplace_back(nb::tuple(items)).ptr();
    }
  }
}

const Declarations declarations([] {
  declare("_is_autocast_enabled(on_gpu=False)", kPrivate,
          [](bool on_gpu) { return modes[on_gpu].is_enabled; });
  declare("_let_meta_stand_for(device)", kPrivate,
          [](Device device) { return Device{std::exchange(meta_stands_for, device.type)}; });
  declare("_autocast_dtype(on_gpu=False)", kPrivate,
          [](bool on_gpu) { return modes[on_gpu].low_precision; });
  declare("_set_autocast(enabled, dtype, on_gpu=False)", kPrivate,
          [](bool enabled, DType dtype, bool on_gpu) {
            require<TypeError>(is_floating(dtype), "dtype must be a floating-point one, got ",
                               dtype);
            switch_mode(modes[on_gpu].is_enabled, enabled);
            modes[on_gpu].low_precision = dtype;
          });
});

}  // namespace

Autocast autocast_of(std::string_view op) {
  const auto among = [word = text(" ", op, " ")](std::string_view names) {
    return names.find(word) != std::string_view::npos;
  };
  if (among(kLow)) return Autocast::Low;
  if (among(kFull)) return Autocast::Full;
  if (among(kFullOnCpu)) return Autocast::FullOnCpu;
  if (among(kFullOnGpu)) return Autocast::FullOnGpu;
  if (among(kWidest)) return Autocast::Widest;
  if (op == "einsum") return Autocast::Einsum;
  return op == "pad" ? Autocast::Pad : Autocast::None;
}

void apply_autocast(Autocast policy, std::span<Given> given, Replacements& owned) {
  if (policy == Autocast::None) return;
  for (const Mode& mode : modes) {
    if (mode.is_enabled) apply(mode, policy, given, owned);
  }
}

}  // namespace surefoot::python
