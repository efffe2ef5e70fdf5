#include "declare.h"

#include <deque>

#include "operation.h"

namespace surefoot::python {
namespace {

using Mode = Overload::Mode;

struct Namespace {
  Form form;
  PyObject* object;
  const char* module;
};
std::array<Namespace, 6> namespaces;
PyObject* return_types;

std::vector<std::string> split(std::string_view list, std::string_view separator) {
  std::vector<std::string> items;
  for (size_t end = 0; end != std::string_view::npos;
       list.remove_prefix(std::min(list.size(), end + separator.size()))) {
    end = list.find(separator);
    items.emplace_back(list.substr(0, end));
  }
  return items;
}

PyTypeObject* named_tuple(const std::string& name, std::string_view field_list) {
  // The type points into its description for good.
  static auto* strings = new std::deque<std::string>;
  static auto* tables = new std::deque<std::vector<PyStructSequence_Field>>;
  auto& fields = tables->emplace_back();
  for (const std::string& field : split(field_list, ", "))
    fields.push_back({strings->emplace_back(field).c_str(), nullptr});
  fields.push_back({nullptr, nullptr});
  PyStructSequence_Desc description{strings->emplace_back("surefoot.return_types." + name).c_str(),
                                    nullptr, fields.data(), static_cast<int>(fields.size()) - 1};
  nb::object type = checked(reinterpret_cast<PyObject*>(PyStructSequence_NewType(&description)));
  nb::setattr(return_types, name.c_str(), type);
  return reinterpret_cast<PyTypeObject*>(type.release().ptr());
}

/// The parts of one declaration.
class Declaration {
 public:
  Declaration(std::string_view declaration, int forms, const char* doc, const Native& native)
      : forms_(forms), doc_(doc), native_(native), annotation_(native.annotation) {
    const std::vector<std::string> sides = split(declaration, " -> ");
    const size_t open = sides[0].find('(');
    names_ = split(sides[0].substr(0, open), "|");
    parameters_ = sides[0].substr(open + 1, sides[0].size() - open - 2);
    const bool has_fields = sides.size() > 1 && sides[1].starts_with('(');
    if (has_fields) named_tuple_ = named_tuple(names_[0], sides[1].substr(1, sides[1].size() - 2));
    if (sides.size() > 1 && !has_fields) annotation_ = sides[1];
    if (has(kMutates)) annotation_ = "Tensor";
  }

  void install() const {
    for (const std::string& name : names_) {
      if (has(kProperty) || has(kSetter)) install_property(name);
      for (const Namespace& space : namespaces) {
        if (!has(space.form)) continue;
        if (!has(kOnlyInPlace)) add(space, name, overload(plain_mode(space.form)), doc_);
        if (has(kInPlace) || has(kMutates) || has(kOnlyInPlace)) {
          add(space, name + "_", overload(has(kMutates) ? Mode::Mutate : Mode::InPlace),
              has(kOnlyInPlace) || doc_.empty() ? doc_
                                                : text("Does `", name, "` in place. ", doc_));
        }
      }
    }
  }

 private:
  bool has(Form form) const { return (forms_ & form) != 0; }

  Mode plain_mode(Form form) const {
    if (has(kMutates)) return Mode::MutateClone;
    if ((form & (kFunction | kSpecial | kLinalg)) != 0 && has(kOut)) return Mode::Out;
    return form == kFunctional && has(kInPlaceFlag) ? Mode::InPlaceFlag : Mode::Return;
  }

  Overload overload(Mode mode) const {
    std::string parameters = parameters_;
    std::vector<ArgumentKind> kinds(native_.kinds.begin(), native_.kinds.end());
    if (mode == Mode::InPlaceFlag) {
      parameters += ", inplace=False";
      kinds.push_back(Argument<bool>::kinds[0]);
    } else if (mode == Mode::Out) {
      parameters += parameters.find('*') == std::string::npos ? ", *, out=None" : ", out=None";
      const bool single = std::string_view(native_.annotation) == "Tensor";
      kinds.push_back(single ? Argument<OptionalTensor>::kinds[0]
                             : Argument<std::optional<TensorList>>::kinds[0]);
    }
    return {Signature(parameters, kinds), native_, mode, annotation_, named_tuple_};
  }

  static void add(const Namespace& space, const std::string& name, Overload overload,
                  const std::string& doc) {
    const nb::object existing = nb::getattr(space.object, name.c_str(), nb::none());
    Operation* operation = as_operation(existing);
    if (operation == nullptr) {
      return nb::setattr(
          space.object, name.c_str(),
          create_operation(
              {name, space.module, doc, {std::move(overload)}, space.form != kPrivate}));
    }
    operation->overloads.push_back(std::move(overload));
    operation->doc += text(operation->doc.empty() || doc.empty() ? "" : " ", doc);
  }

  void install_property(const std::string& name) const {
    const nb::handle type(reinterpret_cast<PyObject*>(tensor_base));
    const bool computes = annotation_ == "Tensor";
    const nb::object accessor =
        create_operation({name, "", doc_, {overload(Mode::Return)}, computes});
    nb::setattr(type, name.c_str(),
                has(kSetter) ? type.attr(name.c_str()).attr("setter")(accessor)
                             : nb::handle(reinterpret_cast<PyObject*>(&PyProperty_Type))(
                                   accessor, nb::none(), nb::none(), doc_.c_str()));
  }

  int forms_;
  std::string doc_;
  const Native& native_;
  std::string annotation_;
  std::vector<std::string> names_;
  std::string parameters_;
  PyTypeObject* named_tuple_ = nullptr;
};

}  // namespace

void begin_declarations(nb::module_& module) {
  namespaces = {{{kFunction, module.def_submodule("functions").ptr(), "surefoot"},
                 {kFunctional, module.def_submodule("functional").ptr(), "surefoot.nn.functional"},
                 {kSpecial, module.def_submodule("special").ptr(), "surefoot.special"},
                 {kLinalg, module.def_submodule("linalg").ptr(), "surefoot.linalg"},
                 {kMethod, reinterpret_cast<PyObject*>(tensor_base), ""},
                 {kPrivate, module.ptr(), "surefoot._C"}}};
  return_types = module.def_submodule("return_types").ptr();
}

void declare_native(std::string_view declaration, int forms, const char* doc,
                    const Native& native) {
  Declaration(declaration, forms, doc, native).install();
}

}  // namespace surefoot::python
