#include "declare.h"
#include "nested.h"
#include "surefoot/ops/checks.h"
#include "surefoot/ops/storage.h"
#include "surefoot/tensor/assign.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot::python {
namespace {

Tensor converted(const Tensor& input, std::optional<Device> device, OptionalDType dtype,
                 bool /*non_blocking*/, bool copy, MemoryFormat format) {
  return to(input, device, dtype, copy, format);
}

template <DType kDType>
void declare_conversion(const char* name) {
  declare(
      text(name, "(input, *, memory_format=None)"), kMethod,
      [](const Tensor& input, MemoryFormat format) { return to(input, {}, kDType, false, format); },
      "The tensor converted to the dtype that this method is named for.");
}

int existing_dim(const Tensor& input, int64_t dim) {
  require<IndexError>(input.rank() > 0, "dim must not be given for a 0-d tensor, got ", dim);
  return wrap_dim(dim, input.rank());
}

const Declarations declarations([] {
  declare(
      "shape(input)", kProperty, [](const Tensor& x) { return x.shape(); },
      "The size of each dimension.");
  declare(
      "ndim(input)", kProperty, [](const Tensor& x) { return x.rank(); },
      "The number of dimensions.");
  declare(
      "dtype(input)", kProperty, [](const Tensor& x) { return x.dtype(); },
      "The type of the elements.");
  declare(
      "device(input)", kProperty, [](const Tensor& x) { return x.device(); },
      "Where the elements are.");
  declare(
      "is_cpu(input)", kProperty, [](const Tensor& x) { return x.device().is_cpu(); },
      "Whether it is on the CPU.");
  declare(
      "is_meta(input)", kProperty, [](const Tensor& x) { return x.device().is_meta(); },
      "Whether it is on the device with no data.");
  declare(
      "is_cuda(input)", kProperty,
      [](const Tensor& x) { return x.device().type == DeviceType::Cuda; },
      "Whether it is on a GPU.");
  declare(
      "itemsize(input)", kProperty, [](const Tensor& x) { return itemsize(x.dtype()); },
      "The bytes of one element.");
  declare(
      "nbytes(input)", kProperty, [](const Tensor& x) { return x.numel() * itemsize(x.dtype()); },
      "The bytes of all elements.");
  declare(
      "element_size(input)", kMethod, [](const Tensor& x) { return itemsize(x.dtype()); },
      "The bytes of one element.");
  declare(
      "dim|ndimension(input)", kMethod, [](const Tensor& x) { return x.rank(); },
      "The number of dimensions.");
  declare(
      "numel(input)", kOp, [](const Tensor& x) { return x.numel(); }, "The number of elements.");
  declare(
      "nelement(input)", kMethod, [](const Tensor& x) { return x.numel(); },
      "The number of elements.");
  declare(
      "size(input)", kMethod, [](const Tensor& x) { return x.shape(); },
      "The shape, or the size of one dimension.");
  declare("size(input, dim)", kMethod,
          [](const Tensor& x, int64_t dim) { return x.size(existing_dim(x, dim)); });
  declare(
      "stride(input)", kMethod, [](const Tensor& x) { return x.strides(); },
      "The steps, in elements, along each dimension or one.");
  declare("stride(input, dim)", kMethod,
          [](const Tensor& x, int64_t dim) { return x.strides()[existing_dim(x, dim)]; });
  declare(
      "storage_offset(input)", kMethod, [](const Tensor& x) { return x.view().offset; },
      "The place of the first element in its storage.");
  declare(
      "is_floating_point(input)", kOp, [](const Tensor& x) { return is_floating(x.dtype()); },
      "Whether the dtype is a real floating-point one.");
  declare(
      "is_complex(input)", kOp, [](const Tensor& x) { return is_complex(x.dtype()); },
      "Whether the dtype is complex.");
  declare(
      "item(input)", kMethod, [](const Tensor& x) { return x.item(); },
      "The one element, as a Python number.");
  declare("tolist(input)", kMethod, to_nested, "The elements as nested lists of Python numbers.");

  declare(
      "result_type(tensor, other)", kFunction,
      [](const Operand& a, const Operand& b) { return common_dtype(a, b); },
      "The dtype that arithmetic on the two would give.");
  declare("promote_types(type1, type2)", kFunction, promote,
          "The smallest dtype that stands for both.");
  declare("can_cast(from_, to)", kFunction, can_cast,
          "Whether an in-place op may write one dtype to the other.");

  declare("is_contiguous(input, *, memory_format=contiguous_format)", kMethod, is_contiguous,
          "Whether the elements lie densely in that order.");
  declare("contiguous(input, *, memory_format=contiguous_format)", kMethod, contiguous,
          "The tensor itself if it lies densely in that order, else a copy that does.");
  declare("clone(input, *, memory_format=None)", kOp, clone,
          "A copy with its own memory, through which gradients flow.");
  declare(
      "to(input, dtype, non_blocking=False, copy=False, *, memory_format=None)", kMethod,
      [](const Tensor& input, DType dtype, bool later, bool copy, MemoryFormat format) {
        return converted(input, {}, dtype, later, copy, format);
      },
      "The tensor with that dtype, device or layout: itself if it has them, unless `copy`. A copy "
      "is always ordered with later ops, whatever `non_blocking` is.");
  declare(
      "to(input, device=None, dtype=None, non_blocking=False, copy=False, *, memory_format=None)",
      kMethod, converted);
  declare("to(input, other, non_blocking=False, copy=False, *, memory_format=None)", kMethod,
          [](const Tensor& input, const Tensor& other, bool later, bool copy, MemoryFormat format) {
            return converted(input, other.device(), other.dtype(), later, copy, format);
          });
  declare(
      "type_as(input, other)", kMethod,
      [](const Tensor& input, const Tensor& other) {
        return to(input, other.device(), other.dtype());
      },
      "The tensor with the dtype and device of `other`.");
  declare(
      "cpu(input, memory_format=None)", kMethod,
      [](const Tensor& input, MemoryFormat format) {
        return to(input, Device{}, {}, false, format);
      },
      "The tensor on the CPU.");
  declare(
      "cuda(input, device=None, non_blocking=False, memory_format=None)", kMethod,
      [](const Tensor& input, std::optional<Device> device, bool later, MemoryFormat format) {
        require<ValueError>(!device || device->type == DeviceType::Cuda,
                            "device must be a CUDA device, got '", device.value_or(Device{}), "'");
        return converted(input, device.value_or(Device{DeviceType::Cuda}), {}, later, false,
                         format);
      },
      "The tensor on a GPU.");
  declare(
      "cast(input, dtype)", kOp,
      [](const Tensor& input, DType dtype) { return cast(input, dtype); },
      "The tensor with that dtype: itself if it has it.");
  declare_conversion<DType::Bool>("bool");
  declare_conversion<DType::UInt8>("byte");
  declare_conversion<DType::Int8>("char");
  declare_conversion<DType::Int16>("short");
  declare_conversion<DType::Int32>("int");
  declare_conversion<DType::Int64>("long");
  declare_conversion<DType::Float16>("half");
  declare_conversion<DType::BFloat16>("bfloat16");
  declare_conversion<DType::Float32>("float");
  declare_conversion<DType::Float64>("double");
  declare_conversion<DType::Complex64>("cfloat");
  declare_conversion<DType::Complex128>("cdouble");

  declare("real(input)", kFunction | kProperty, real, "A view of the real parts.");
  declare("imag(input)", kFunction | kProperty, imag, "A view of the imaginary parts.");
  declare("view_as_real(input)", kFunction, view_as_real,
          "A view of complex numbers as pairs along a new last dimension.");
  declare("view_as_complex(input)", kFunction, view_as_complex,
          "A view of pairs along the last dimension as complex numbers.");

  constexpr int kOverwrites = kMethod | kMutates | kOnlyInPlace;
  declare(
      "copy(input, src, non_blocking=False)", kOverwrites,
      [](const Tensor& input, const Operand& src, bool /*non_blocking*/) { assign(input, src); },
      "Copies `src`, broadcast and converted, into the tensor. The two may overlap.");
  declare(
      "fill(input, value)", kOverwrites | kFunction,
      [](const Tensor& input, const Operand& value) {
        if (value.is_tensor()) require_rank("value", value.tensor(), 0);
        assign(input, value);
      },
      "Sets every element to `value`.");
  declare(
      "zero(input)", kOverwrites | kFunction, [](const Tensor& input) { assign(input, 0); },
      "Sets every element to 0.");

  declare("resize(input, *size, memory_format=None)", kOverwrites, resize_,
          "Makes the tensor a dense view of `size`, whatever its strides were. If its storage is "
          "too small, it moves to a larger copy that ends in zeros, and other views stay with the "
          "old one.");
  declare(
      "set(input, source)", kOverwrites,
      [](const Tensor& input, const Tensor& source) { set_(input, source); },
      "Makes the tensor view the memory of `source`, as that does or with the geometry given.");
  declare("set(input, source, storage_offset, size, stride=None)", kOverwrites,
          [](const Tensor& input, const Tensor& source, int64_t offset, const Ints& size,
             const Dims& stride) { set_(input, source, offset, size, stride); });
  declare("set(input)", kOverwrites,
          [](const Tensor& input) { set_(input, filled({0}, 0, input.dtype(), input.device())); });
  declare("share_memory(input)", kOverwrites, share_memory_,
          "Moves the storage, with all its views, to memory that processes forked afterwards "
          "share. Arrays of other libraries stay with the old memory.");
  declare("is_shared(input)", kMethod, is_shared,
          "Whether its storage is in memory that other processes can share.");

  declare("_with_class(cls, data, keep_history)", kPrivate,
          [](nb::handle cls, const Tensor& data, bool keep_history) {
            Tensor made = keep_history ? reshaped(data, data.shape()) : data.detach();
            made.state().view.counts_writes = true;
            return wrap_as(cls, std::move(made));
          });
});

}  // namespace
}  // namespace surefoot::python
