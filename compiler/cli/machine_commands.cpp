// The commands that describe this installation.

#include "commands.h"
#include "json_output.h"
#include "terminal.h"
#include "tracefuse/expression.h"
#include "tracefuse/status.h"

namespace tracefuse::cli {

void backends_command(const Options& options) {
  const std::vector<detail::BackendStatus> all = detail::backend_statuses();
  const auto as_json = [](const detail::BackendStatus& each) {
    return json_object({{"name", json_string(each.name)},
                        {"available", fmt::to_string(each.is_available)},
                        {"detail", json_string(each.detail)}});
  };
  if (options.json) {
    print(json_list(all, as_json) + "\n");
    return;
  }
  for (const auto& [name, is_available, text] : all)
    print(fmt::format("{:10} {:14} {}\n", name, is_available ? "available" : "not available", text));
}

void cache_command(const Options& options) {
  if (options.clear) detail::clear_disk_cache();
  const auto [folder, kernels, bytes, most_bytes, problem] = detail::disk_cache_status();
  if (options.json) {
    print(json_object({{"folder", json_string(folder.string())},
                       {"kernels", fmt::to_string(kernels)},
                       {"bytes", fmt::to_string(bytes)},
                       {"most_bytes", fmt::to_string(most_bytes)},
                       {"problem", problem.empty() ? "null" : json_string(problem)}}) +
          "\n");
    return;
  }
  constexpr double megabyte = 1 << 20;
  print(fmt::format("folder   {}\nkernels  {}\nsize     {:.1f} of {:.0f} MiB\n{}", folder.string(), kernels,
                    static_cast<double>(bytes) / megabyte, static_cast<double>(most_bytes) / megabyte,
                    problem.empty() ? "" : "unused   " + problem + "\n"));
}

void functions_command(const Options& options) {
  const std::vector<std::string> all = Expression::functions();
  print((options.json ? json_list(all, json_string) : fmt::to_string(fmt::join(all, "\n"))) + "\n");
}

}  // namespace tracefuse::cli
