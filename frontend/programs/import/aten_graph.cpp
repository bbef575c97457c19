#include "frontend/programs/import/aten_graph.h"

#include <nlohmann/json.hpp>

#include "frontend/io/limits.h"
#include "runtime/trace/capturing.h"
#include "support/os/file.h"
#include "weft/amp.h"

namespace weft::aten {
namespace {

using nlohmann::json;

constexpr std::string_view kCond = "higher_order.cond";
constexpr std::string_view kWhileLoop = "higher_order.while_loop";
constexpr std::string_view kWithGradMode = "higher_order.wrap_with_set_grad_enabled";
constexpr std::string_view kWithAutocast = "higher_order.wrap_with_autocast";

// A union is an object with one member.
std::pair<std::string, const json&> member_of(const json& choice) {
  WEFT_CHECK(choice.is_object() && choice.size() == 1,
             "its graph is damaged: an argument is of no one type");
  return {choice.begin().key(), choice.front()};
}

// Infinities and NaN are text.
double real_in(const json& number) {
  if (!number.is_string()) return number.get<double>();
  if (number == "NaN") return kNaN;
  WEFT_CHECK(number == "Infinity" || number == "-Infinity", "its graph is damaged: {} is no number",
             io::in_quotes(number.get<std::string>()));
  return number == "Infinity" ? kInfinity : -kInfinity;
}

template <typename T>
T numbered(const json& number, std::initializer_list<std::pair<int64_t, T>> known,
           const char* what) {
  const auto* found =
      std::ranges::find(known, number.get<int64_t>(), &std::pair<int64_t, T>::first);
  WEFT_CHECK(found != known.end(), "it has the {} numbered {}, which weft lacks", what,
             number.get<int64_t>());
  return found->second;
}

OpValue constant_in(const std::string& kind, const json& value) {
  if (kind == "as_none") return {};
  if (kind == "as_int") return Scalar(value.get<int64_t>());
  if (kind == "as_float") return Scalar(real_in(value));
  if (kind == "as_bool") return Scalar(value.get<bool>());
  if (kind == "as_complex")
    return Scalar(std::complex(real_in(value.at("real")), real_in(value.at("imag"))));
  if (kind == "as_string") return value.get<std::string>();
  if (kind == "as_ints") return value.get<Ints>();
  if (kind == "as_scalar_type") return dtype_numbered(value.get<int64_t>());
  if (kind == "as_layout")
    return numbered<LayoutKind>(
        value, {{1, kSparse}, {2, kSparseCsr}, {3, kSparseCsc}, {7, kStrided}}, "layout");
  if (kind == "as_memory_format") {
    using enum MemoryFormat;
    return numbered<MemoryFormat>(
        value, {{1, Contiguous}, {2, ChannelsLast}, {3, ChannelsLast3d}, {4, Preserve}},
        "memory format");
  }
  if (kind == "as_device") {
    const json& index = value.at("index");
    return value.at("type") == "cuda" ? Device(kCUDA, index.is_null() ? -1 : index.get<int>())
                                      : Device(kCPU);
  }
  if (kind == "as_bools") {
    const auto flags = value.get<std::vector<bool>>();
    return Ints(flags.begin(), flags.end());
  }
  WEFT_CHECK(kind == "as_floats", "it has an argument of the kind {}, which weft lacks",
             io::in_quotes(kind));
  Floats reals;
  for (const json& number : value) reals.push_back(real_in(number));
  return reals;
}

// Lists of tensors give their items.
Values flattened(std::span<const OpValue> values) {
  Values flat;
  for (const OpValue& value : values) {
    if (const auto* tensors = std::get_if<Tensors>(&value)) {
      flat.insert(flat.end(), tensors->begin(), tensors->end());
    } else if (const auto* numbers = std::get_if<Ints>(&value)) {
      for (const int64_t number : *numbers) flat.emplace_back(Scalar(number));
    } else {
      flat.push_back(value);
    }
  }
  return flat;
}

bool is_true(const OpValue& value) {
  return std::holds_alternative<Tensor>(value) ? take<Tensor>(value).is_nonzero()
                                               : take<bool>(value);
}

}  // namespace

ScalarType dtype_numbered(int64_t number) {
  return numbered<ScalarType>(number,
                              {{1, kUInt8},
                               {2, kInt8},
                               {3, kInt16},
                               {4, kInt32},
                               {5, kInt64},
                               {6, kFloat16},
                               {7, kFloat32},
                               {8, kFloat64},
                               {9, kComplexHalf},
                               {10, kComplexFloat},
                               {11, kComplexDouble},
                               {12, kBool},
                               {13, kBFloat16},
                               {28, kUInt16},
                               {34, kUInt32},
                               {35, kUInt64}},
                              "dtype");
}

// Gives each name a slot.
class AtenGraph::Reader {
 public:
  Reader(std::set<std::string>& unknown, int depth) : unknown_(unknown), depth_(depth) {}

  size_t slot_count() const { return last_reader_.size(); }

  // A list defines each of its items. What has no name, as None, gets a slot that nothing reads.
  void define(const json& argument, std::vector<size_t>& slots) {
    const auto [kind, value] = member_of(argument);
    const bool is_list = value.is_array();
    for (const json& item : is_list ? value : json::array({value})) {
      const char* key = item.contains("name") ? "name" : "as_name";
      if (item.contains(key)) slots_[item[key].get<std::string>()] = slot_count();
      slots.push_back(slot_count());
      last_reader_.push_back(next_node_);
    }
  }

  Argument argument(const json& choice) {
    const auto [kind, value] = member_of(choice);
    if (kind == "as_optional_tensor") return argument(value);
    if (kind == "as_tensor") return {Tensor(), {{Argument::kWhole, use(value.at("name"))}}};
    if (kind == "as_tensors" || kind == "as_optional_tensors") return list<Tensor>(value);
    if (kind == "as_sym_ints" || kind == "as_sym_bools") return list<int64_t>(value);
    if (kind == "as_sym_floats") return list<double>(value);
    if (!kind.starts_with("as_sym_")) return {constant_in(kind, value)};
    const auto [form, content] = member_of(value);
    if (form != "as_name") return {constant_in(form, content)};
    // The stand-in has the type that the value will.
    Scalar stand_in = 0.0;
    if (kind == "as_sym_int") stand_in = 0;
    if (kind == "as_sym_bool") stand_in = false;
    return {stand_in, {{Argument::kWhole, use(content)}}};
  }

  Node node(const json& text) {
    constexpr std::string_view kNamespace = "torch.ops.";
    constexpr int kKeyword = 2;
    Node made{text.at("target").get<std::string>()};
    if (made.target.starts_with(kNamespace)) made.target.erase(0, kNamespace.size());
    const bool is_control = made.target.starts_with("higher_order.");
    if (is_control ? knows_control_flow(made.target) : has_form_of(made.target)) {
      Values positional;
      OpKeywords keywords;
      for (const json& input : text.at("inputs")) {
        const json& given = input.at("arg");
        if (given.contains("as_graph")) {
          made.graphs.emplace_back(given["as_graph"].at("graph"), unknown_, depth_ + 1);
        } else if (input.contains("kind") && input["kind"] == kKeyword) {
          const auto& [name, value] =
              made.keywords.emplace_back(input.at("name").get<std::string>(), argument(given));
          keywords[name] = value.value;
        } else {
          positional.push_back(made.positional.emplace_back(argument(given)).value);
        }
      }
      if (!is_control) made.op = aten::bind(made.target, positional, keywords);
      if (!is_control && !made.op) unknown_.insert(made.target);
    } else {
      unknown_.insert(made.target);
    }
    for (const json& output : text.at("outputs")) define(output, made.results);
    ++next_node_;
    return made;
  }

  void note_last_reads(std::vector<Node>& nodes) const {
    for (size_t slot = 0; slot < slot_count(); ++slot) {
      if (last_reader_[slot] < nodes.size()) nodes[last_reader_[slot]].last_reads.push_back(slot);
    }
  }

 private:
  static bool knows_control_flow(std::string_view target) {
    return target == kCond || target == kWhileLoop || target == kWithGradMode ||
           target == kWithAutocast;
  }
  // Another library's op may have arguments that cannot even be read.
  static bool has_form_of(std::string_view target) {
    return target.starts_with("aten.") || has_target(target);
  }

  size_t use(const json& name) {
    const auto found = slots_.find(name.get<std::string>());
    WEFT_CHECK(found != slots_.end(), "its graph is damaged: nothing defines {}",
               io::in_quotes(name.get<std::string>()));
    last_reader_[found->second] = next_node_;
    return found->second;
  }

  template <typename T>
  Argument list(const json& items) {
    Argument made;
    std::vector<T> values;
    for (const json& entry : items) {
      const json& item = entry.contains("as_tensor") ? entry["as_tensor"] : entry;
      const char* key = item.contains("name") ? "name" : "as_name";
      T& value = values.emplace_back();
      if (item.contains(key)) {
        made.patches.emplace_back(values.size() - 1, use(item[key]));
      } else if constexpr (std::is_arithmetic_v<T>) {
        const auto [form, content] = member_of(item);
        value = take<T>(constant_in(form, content));
      }
    }
    made.value = std::move(values);
    return made;
  }

  std::set<std::string>& unknown_;
  int depth_;
  std::map<std::string, size_t> slots_;
  std::vector<size_t> last_reader_;
  size_t next_node_ = 0;
};

AtenGraph::AtenGraph(const json& graph, std::set<std::string>& unknown, int depth) {
  WEFT_CHECK(depth <= io::kMaxNesting, "its graphs are nested more than {} deep", io::kMaxNesting);
  Reader reader(unknown, depth);
  for (const json& input : graph.at("inputs")) reader.define(input, inputs_);
  for (const json& node : graph.at("nodes")) nodes_.push_back(reader.node(node));
  for (const json& output : graph.at("outputs")) outputs_.push_back(reader.argument(output));
  reader.note_last_reads(nodes_);
  slot_count_ = reader.slot_count();
}

OpValue AtenGraph::Argument::in(const Values& slots, std::optional<Device> device) const {
  if (device && std::holds_alternative<Device>(value)) return *device;
  if (!patches.empty() && patches[0].first == kWhole) return slots[patches[0].second];
  OpValue result = value;
  for (const auto& [place, slot] : patches) {
    if (auto* tensors = std::get_if<Tensors>(&result)) {
      (*tensors)[place] = take<Tensor>(slots[slot]);
    } else if (auto* numbers = std::get_if<Ints>(&result)) {
      (*numbers)[place] = take<int64_t>(slots[slot]);
    } else {
      std::get<Floats>(result)[place] = take<double>(slots[slot]);
    }
  }
  return result;
}

Values AtenGraph::run_control_flow(const Node& node, const Values& given,
                                   std::optional<Device> device) {
  const std::span rest(given);
  const size_t graphs = node.target == kCond || node.target == kWhileLoop ? 2 : 1;
  const size_t least = node.target == kWithAutocast ? 4 : graphs;
  WEFT_CHECK(node.graphs.size() == graphs && given.size() >= least, "{} lacks an argument",
             node.target);
  const auto call = [&](size_t which, const Values& inputs) {
    return node.graphs[which].run(inputs, device);
  };
  if (node.target == kWithGradMode) {
    const AutoGradMode mode(GradMode::is_enabled() && take<bool>(given[0]));
    return call(0, flattened(rest.subspan(1)));
  }
  if (node.target == kWithAutocast) {  // (device type, dtype, enabled, cache enabled, operands...)
    const amp::AutocastGuard mode(Device(take<std::string>(given[0])).type(),
                                  take<Maybe<ScalarType>>(given[1]), take<bool>(given[2]));
    return call(0, flattened(rest.subspan(4)));
  }
  if (node.target == kWhileLoop) {  // (carried, constant)
    Values all = flattened(rest);
    const size_t carried = flattened(rest.first(1)).size();
    while (is_true(call(0, all).at(0))) {
      const Values next = call(1, all);
      WEFT_CHECK(next.size() == carried, "a loop's body gives {} values for {}", next.size(),
                 carried);
      std::ranges::copy(next, all.begin());
    }
    all.resize(carried);
    return all;
  }
  const Values operands = flattened(rest.subspan(1));
  if (!is_capturing() || !std::holds_alternative<Tensor>(given[0]))
    return call(is_true(given[0]) ? 0 : 1, operands);
  // A capture cannot read the condition, so it takes both branches.
  Values results = call(0, operands);
  const Values others = call(1, operands);
  for (size_t k = 0; k < results.size(); ++k) {
    const auto a = take<Tensor>(results[k]);
    const auto b = take<Tensor>(others.at(k));
    WEFT_CHECK(a.sizes() == b.sizes(),
               "the branches of a cond give shapes {} and {}, so it cannot be captured", a.sizes(),
               b.sizes());
    results[k] = where(take<Tensor>(given[0]).reshape({}) != 0, a, b);
  }
  return results;
}

std::vector<size_t> AtenGraph::layer_weights() const {
  std::set<size_t> slots;
  std::map<size_t, size_t> transposed;  // The slot that each is the transpose of.
  for (const Node& node : nodes_) {
    const auto slot_at = [&](size_t place) {
      const bool is_there =
          place < node.positional.size() && !node.positional[place].patches.empty();
      return is_there ? node.positional[place].patches[0].second : slot_count_;
    };
    const std::string_view op = std::string_view(node.target).substr(0, node.target.rfind('.'));
    if (op == "aten.embedding") slots.insert(slot_at(0));
    if (op == "aten.linear") slots.insert(slot_at(1));
    if ((op == "aten.t" || op == "aten.permute") && !node.results.empty())
      transposed[node.results[0]] = slot_at(0);
    if (op != "aten.mm" && op != "aten.addmm") continue;
    const auto found = transposed.find(slot_at(op == "aten.mm" ? 1 : 2));
    if (found != transposed.end()) slots.insert(found->second);
  }
  std::vector<size_t> places;
  for (size_t k = 0; k < inputs_.size(); ++k) {
    if (slots.contains(inputs_[k])) places.push_back(k);
  }
  return places;
}

Values AtenGraph::run(Values inputs, std::optional<Device> device) const {
  WEFT_CHECK(inputs.size() == inputs_.size(), "a graph of {} inputs is given {}", inputs_.size(),
             inputs.size());
  Values slots(slot_count_);
  for (size_t k = 0; k < inputs.size(); ++k) slots[inputs_[k]] = std::move(inputs[k]);
  for (const Node& node : nodes_) {
    Values positional;
    positional.reserve(node.positional.size());
    for (const Argument& argument : node.positional)
      positional.push_back(argument.in(slots, device));
    OpKeywords keywords;
    for (const auto& [name, argument] : node.keywords) keywords[name] = argument.in(slots, device);
    Values results;
    try {
      results = node.op ? node.op(std::move(positional), std::move(keywords))
                        : run_control_flow(node, positional, device);
    } catch (const std::out_of_range&) {
      WEFT_FAIL("{}: an argument is out of range", node.target);
    } catch (const std::bad_optional_access&) {
      WEFT_FAIL("{}: an argument is missing", node.target);
    }
    for (size_t k = 0; k < std::min(results.size(), node.results.size()); ++k)
      slots[node.results[k]] = std::move(results[k]);
    for (const size_t slot : node.last_reads) slots[slot] = {};
  }
  Values outputs;
  for (const Argument& output : outputs_) outputs.push_back(output.in(slots, device));
  return outputs;
}

}  // namespace weft::aten
