// The commands that take an expression or IR text.

#include <algorithm>

#include "files.h"
#include "job.h"
#include "json_output.h"
#include "results.h"
#include "terminal.h"
#include "tracefuse/ir/plain_text.h"
#include "tracefuse/pictures.h"
#include "tracefuse/runtime/profile.h"

namespace tracefuse::cli {
namespace {

Program program_for(const Job& job, const Options& options) {
  std::optional<std::string> backend;
  if (options.stage == "cuda" || options.stage == "ptx") backend = "cuda";
  if (!options.backend.empty()) backend = options.backend;
  show_status("compiling");
  return Program(job.graph(), {backend, options.fast_math});
}

std::vector<Array> run(const Program& program, const std::vector<Argument>& data) {
  show_status("compiling and running");
  std::vector<Array> arrays;
  for (const Argument& each : data) {
    if (const auto* array = std::get_if<Array>(&each)) arrays.push_back(*array);
  }
  return arrays.size() == data.size() ? program.run(arrays) : program.stream(data);
}

std::string port_json(const detail::Port& port) {
  return json_object({{"name", json_string(port.name)}, {"type", json_string(port.type.str())}});
}

std::string timing_json(const KernelTiming& timing) {
  return json_object({{"work", json_string(timing.work)},
                      {"device", json_string(timing.device)},
                      {"calls", fmt::to_string(timing.calls)},
                      {"seconds", fmt::to_string(timing.seconds)},
                      {"bytes", fmt::to_string(timing.bytes)}});
}

// As comments, so that all that `trace` prints is IR text.
std::string signature(const detail::Module& module) {
  std::string text;
  for (const auto& [verb, ports] : {std::pair("takes", &module.inputs), {"gives", &module.outputs}}) {
    for (const detail::Port& port : *ports) {
      const std::string line = fmt::format(
          "# {} {}: {}", verb, port.name, port.type.kind() == Kind::python ? port.type.declaration() : port.type.str());
      text += detail::one_line(line) + "\n";
    }
  }
  return text;
}

}  // namespace

void trace_command(const Options& options) {
  const Graph graph = Job(options).graph();
  if (!options.json) {
    print(signature(graph.module()));
    print_code(graph.str());
    return;
  }
  print(json_object({{"inputs", json_list(graph.module().inputs, port_json)},
                     {"outputs", json_list(graph.module().outputs, port_json)},
                     {"needed_columns", json_list(graph.needed_columns(), json_string)},
                     {"ir", json_string(graph.str())}}) +
        "\n");
}

void dump_command(const Options& options) {
  const std::string text = program_for(Job(options), options).dump(options.stage);
  if (options.json) print(json_object({{"stage", json_string(options.stage)}, {"text", json_string(text)}}) + "\n");
  else print_code(text);
}

void run_command(const Options& options) {
  const Job job(options);
  const std::vector<detail::Port> ports = returned_ports(job.graph());
  const std::vector<Argument> data = job.data();
  check_destinations(ports, options.outputs);
  const std::vector<Array> arrays = run(program_for(job, options), data);
  std::vector<Result> results;
  results.reserve(arrays.size());
  for (std::size_t i = 0; i < arrays.size(); ++i) results.push_back({ports[i].name, to_host(arrays[i])});
  save_results(results, job.json(), options.outputs);
  if (options.outputs.empty() || options.json) print_results(results, job.json(), options.json);
}

void explain_command(const Options& options) {
  if (const std::string extension = extension_of(options.html);
      !options.html.empty() && extension != ".html" && extension != ".htm")
    throw ValueError(options.html + ": the name of a report ends in .html");
  const Job job(options);
  const Program program = program_for(job, options);
  std::optional<Profile> profile;
  if (options.profile) {
    const std::vector<Argument> data = job.data();
    run(program, data);  // the first call pays for page faults
    profile.emplace();
    run(program, data);
    profile->stop();
  }
  if (!options.html.empty()) {
    program.report(options.html, profile ? &*profile : nullptr);
    note("wrote " + options.html);
  }
  if (options.dot) {
    print(to_dot(program));
  } else if (options.json) {
    print(
        json_object({{"explanation", json_string(program.explain())},
                     {"timings", json_list(profile ? profile->timings() : std::vector<KernelTiming>(), timing_json)}}) +
        "\n");
  } else if (options.html.empty()) {
    print(program.explain() + (profile ? "\n" + profile->str() : ""));
  }
}

}  // namespace tracefuse::cli
