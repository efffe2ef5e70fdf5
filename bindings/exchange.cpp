// Sharing memory with other libraries.

#include <nanobind/ndarray.h>

#include "declare.h"
#include "surefoot/backend/cuda/gpu.h"
#include "surefoot/core/checked.h"
#include "surefoot/engine/engine.h"
#include "surefoot/engine/foreign.h"

namespace surefoot::python {
namespace {

nb::dlpack::dtype dlpack_dtype(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  Code code = std::array{Code::Bool, Code::Int, Code::Float,
                         Code::Complex}[static_cast<int>(category(dtype))];
  if (dtype == DType::UInt8 || dtype == DType::UInt16) code = Code::UInt;
  if (dtype == DType::BFloat16) code = Code::Bfloat;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * itemsize(dtype)), 1};
}

Tensor borrow(void* data, const Shape& shape, Ints strides, DType dtype, bool read_only,
              std::shared_ptr<void> lender, Device device = {}) {
  int64_t elements = shape.numel() == 0 ? 0 : 1;
  for (int dim = 0; dim < shape.rank(); ++dim) {
    if (shape[dim] <= 1 || shape.numel() == 0) strides[dim] = shape.contiguous_strides()[dim];
    require<ValueError>(strides[dim] >= 0, "the array must have no negative stride, got ", strides,
                        "; copy() it first");
    if (elements > 0) elements = checked_add(elements, checked_mul(shape[dim] - 1, strides[dim]));
  }
  require<ValueError>(reinterpret_cast<uintptr_t>(data) % itemsize(real_dtype(dtype)) == 0,
                      "the array's memory must be aligned to its elements; copy() it first");
  return Tensor(View(engine::borrow_on(device, data, checked_mul(elements, itemsize(dtype)),
                                       std::move(lender), read_only),
                     dtype, shape, std::move(strides), 0));
}

/// Keeps another library's memory on a GPU until the kernels that may use it have run, since that
/// library may hand it out again on a stream of its own.
template <class Array>
struct Loan {
  Loan(Array array, Device device) : array(std::move(array)), device(device) {}
  ~Loan() {
    try {
      if (!device.is_cpu()) cuda::gpu(device.index).synchronize();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next use reports it
    }
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  Array array;
  Device device;
};

Device device_of(int type, int index) {
  if (type == nb::device::cpu::value || type == nb::device::cuda_host::value) return {};
  require<NotImplementedError>(type == nb::device::cuda::value,
                               "the array must be on the CPU or a CUDA GPU, got DLPack's device ",
                               type);
  return resolve(Device{DeviceType::Cuda}.with_index(index));
}

template <class Array>
std::optional<Tensor> import_as(nb::handle source) {
  Array array;
  if (!nb::try_cast(source, array, false)) return std::nullopt;
  const Device device = device_of(array.device_type(), array.device_id());
  for (int i = 0; i < kDTypeCount; ++i) {
    const auto dtype = static_cast<DType>(i);
    if (dlpack_dtype(dtype) != array.dtype()) continue;
    return borrow(const_cast<void*>(array.data()),
                  Ints(array.shape_ptr(), array.shape_ptr() + array.ndim()),
                  Ints(array.stride_ptr(), array.stride_ptr() + array.ndim()), dtype,
                  Array::ReadOnly, std::make_shared<Loan<Array>>(array, device), device);
  }
  fail<TypeError>("the array must have a dtype that tensors have, got DLPack's code ",
                  int{array.dtype().code}, " with ", int{array.dtype().bits}, " bits");
}

/// The producer of an array on a GPU must be told our stream, which is DLPack's number 1.
nb::object ordered_before_our_stream(nb::handle source) {
  if (!nb::hasattr(source, "__dlpack_device__") || !nb::hasattr(source, "__dlpack__") ||
      PyType_Check(source.ptr())) {
    return nb::borrow(source);
  }
  const nb::object place = call_user(source.attr("__dlpack_device__"), nb::tuple());
  if (!PyTuple_Check(place.ptr()) || nb::len(place) != 2 ||
      !nb::object(place[0]).equal(nb::int_(nb::device::cuda::value))) {
    return nb::borrow(source);
  }
  return source.attr("__dlpack__")(nb::arg("stream") = 1);
}

Tensor from_dlpack(nb::handle given) {
  const nb::object source = ordered_before_our_stream(given);
  if (auto writable = import_as<nb::ndarray<>>(source)) return *writable;
  if (auto read_only = import_as<nb::ndarray<nb::ro>>(source)) return *read_only;
  fail<TypeError>("ext_tensor must be an unused DLPack capsule or export one, got ",
                  type_name(source.ptr()));
}

Tensor frombuffer(nb::handle source, DType dtype, int64_t count, int64_t offset,
                  bool requires_grad) {
  require<TypeError>(PyObject_CheckBuffer(source.ptr()) != 0,
                     "buffer must have the buffer protocol, got ", type_name(source.ptr()));
  const nb::object memory = checked(PyMemoryView_FromObject(source.ptr()));
  const Py_buffer& buffer = *PyMemoryView_GET_BUFFER(memory.ptr());
  require<ValueError>(PyBuffer_IsContiguous(&buffer, 'C') != 0,
                      "buffer must be contiguous, got a strided one");
  require<ValueError>(offset >= 0 && offset <= buffer.len, "offset must be in [0, ", buffer.len,
                      "], got ", offset);
  const int64_t bytes = buffer.len - offset;
  const int64_t most = bytes / itemsize(dtype);
  require<ValueError>(count >= -1 && count <= most, "count must be in [0, ", most,
                      "] or be -1, got ", count);
  require<ValueError>(count >= 0 || bytes % itemsize(dtype) == 0, "buffer must hold a multiple of ",
                      itemsize(dtype), " bytes after offset, got ", bytes);
  return borrow(static_cast<char*>(buffer.buf) + offset, {count < 0 ? most : count}, {1}, dtype,
                buffer.readonly != 0, keep_alive(memory))
      .set_requires_grad(requires_grad);
}

char* address_of(const Tensor& tensor) {
  auto* start = static_cast<char*>(engine::expose(*tensor.view().storage));
  return tensor.numel() == 0 ? start : start + (tensor.view().offset * itemsize(tensor.dtype()));
}

/// Keeps the storage alive, whatever becomes of the tensor.
nb::capsule owner_of(const Tensor& tensor) {
  return {new engine::StoragePtr(tensor.view().storage),
          [](void* storage) noexcept { delete static_cast<engine::StoragePtr*>(storage); }};
}

template <class... Tags>
nb::object export_as(const Tensor& tensor) {
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  return nb::cast(nb::ndarray<nb::array_api, Tags...>(
      address_of(tensor), shape.size(), shape.data(), owner_of(tensor), tensor.strides().data(),
      dlpack_dtype(tensor.dtype()),
      tensor.device().is_cpu() ? nb::device::cpu::value : nb::device::cuda::value,
      std::max<int>(tensor.device().index, 0)));
}

bool is_read_only(const Tensor& tensor) { return engine::is_read_only(*tensor.view().storage); }

const Declarations declarations([] {
  declare("from_dlpack(ext_tensor)", kFunction, from_dlpack,
          "A tensor that shares the memory of another library's array.");
  declare("frombuffer(buffer, *, dtype, count=-1, offset=0, requires_grad=False)", kFunction,
          frombuffer,
          "A vector that shares the memory of a buffer from byte `offset` on. If the buffer is "
          "read-only, so is the tensor.");
  declare(
      "data_ptr(input)", kMethod,
      [](const Tensor& input) { return int64_t{reinterpret_cast<intptr_t>(address_of(input))}; },
      "The address of the first element. It stays valid, and ops on this storage are no longer "
      "deferred.");
  declare("_export_dlpack(input)", kPrivate, [](const Tensor& input) {
    return is_read_only(input) ? export_as<nb::ro>(input) : export_as<>(input);
  });
  declare("_lend(input) -> tuple[builtins.int, builtins.bool, object]", kPrivate,
          [](const Tensor& input) -> nb::object {
            require<TypeError>(input.device().type != DeviceType::Cuda,
                               "the tensor must be on the CPU, got one on '", input.device(),
                               "'; use tensor.cpu()");
            return nb::make_tuple(reinterpret_cast<intptr_t>(address_of(input)),
                                  is_read_only(input), owner_of(input));
          });
  declare("_is_read_only(input)", kPrivate, is_read_only);
  declare("_storage_id(input)", kPrivate, [](const Tensor& input) {
    return int64_t{reinterpret_cast<intptr_t>(input.view().storage.get())};
  });
  declare("_storage_bytes(input)", kPrivate, [](const Tensor& input) {
    const engine::StoragePtr& storage = input.view().storage;
    return Tensor(View(storage, DType::UInt8, {storage->bytes()}));
  });
  declare(
      "_view_bytes(storage, dtype, size, stride, offset)", kPrivate,
      [](const Tensor& storage, DType dtype, const Ints& size, const Ints& stride, int64_t offset) {
        return Tensor(View(storage.view().storage, dtype, size, stride, offset));
      });
  declare("_to_bytes(input) -> bytes", kPrivate, [](const Tensor& input) {
    const View& view = input.view();
    const int64_t size = view.shape.numel() * itemsize(view.dtype);
    host_allocator().require_within_limit(size);
    nb::object bytes = checked(PyBytes_FromStringAndSize(nullptr, size));
    engine::to_host(view, PyBytes_AS_STRING(bytes.ptr()));
    return bytes;
  });
  // The buffer protocol vouches for the memory, and its view keeps the array from being resized.
  declare(
      "_borrow(array, dtype, caller)", kPrivate,
      [](nb::handle array, DType dtype, std::string_view caller) {
        const Op::Suspend unnamed;
        const Op op{
            caller.data()};  // NOLINT(bugprone-suspicious-stringview-data-usage): Python ends it
        const nb::object memory = checked(PyMemoryView_FromObject(array.ptr()));
        const Py_buffer& buffer = *PyMemoryView_GET_BUFFER(memory.ptr());
        require<TypeError>(buffer.itemsize == itemsize(dtype),
                           "the array's elements must be as large as those of ", dtype);
        const Shape shape(Ints(buffer.shape, buffer.shape + buffer.ndim));
        Ints strides(buffer.strides, buffer.strides + buffer.ndim);
        for (int dim = 0; dim < shape.rank(); ++dim) {
          require<ValueError>(
              shape[dim] <= 1 || strides[dim] % buffer.itemsize == 0,
              "the array's strides must be multiples of its element size; copy() it first");
          strides[dim] /= buffer.itemsize;
        }
        return borrow(buffer.buf, shape, std::move(strides), dtype, buffer.readonly != 0,
                      keep_alive(memory));
      });
});

}  // namespace
}  // namespace surefoot::python
